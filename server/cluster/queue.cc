#include "server/cluster/queue.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/cluster/signing.h"

namespace opkiln::cluster {
namespace {

constexpr std::string_view kBlockMs = "250";

// A lease is "queued TICKET", "running TICKET" or "done ID". A ticket is "STREAM/ID".
constexpr std::string_view kPrelude = R"(
local call, prefix, own_workers = redis.call, KEYS[1], KEYS[2]
local servers = prefix..'servers'
local workers, results, result_bytes = prefix..'workers', prefix..'results', prefix..'result_bytes'
local WANTED_MS, DEAD_MS, MAX_RESULT_BYTES = 10000, 3000, 256 * 2^20
local function lease(name) return prefix..'lease:'..name end
local function now() local t = call('TIME') return t[1] * 1000 + math.floor(t[2] / 1000) end
local function alive(set) return call('ZCOUNT', set, now() - DEAD_MS, '+inf') end
local function split(ticket)
  local level, id = string.match(ticket, '^(.*)/(.*)$')
  return prefix..level, id
end
local function is_wanted(name, ticket)
  return string.match(call('GET', lease(name)) or '', ' (.*)$') == ticket
end
local function remove(ticket)
  local stream, id = split(ticket)
  call('XACK', stream, 'workers', id)
  call('XDEL', stream, id)
end
)";

constexpr std::string_view kEnqueue = R"(
local name, job, level = unpack(ARGV)
local state, place = string.match(call('GET', lease(name)) or '', '^(%a+) (.*)$')
if state == 'done' then
  local entry = call('XRANGE', results, place, place)[1]
  if entry then return {1, entry[2][2]} end
end
if alive(own_workers) == 0 then return {0} end
if state == 'queued' and level == 'waiting' and string.match(place, '^warm_up') then
  remove(place)
  state = 'done'
end
if state == 'done' then call('DEL', lease(name)) end
if call('SET', lease(name), '', 'NX', 'PX', WANTED_MS) then
  local id = call('XADD', prefix..level, '*', 'name', name, 'job', job)
  call('SET', lease(name), 'queued '..level..'/'..id, 'KEEPTTL')
else
  call('PEXPIRE', lease(name), WANTED_MS)
end
return {1}
)";

constexpr std::string_view kHeartbeat = R"(
local worker, ticket = unpack(ARGV)
for _, set in ipairs{own_workers, workers} do
  call('ZADD', set, now(), worker)
  call('ZREMRANGEBYSCORE', set, '-inf', now() - DEAD_MS)
end
for _, level in ipairs{'waiting', 'warm_up'} do
  redis.pcall('XGROUP', 'CREATE', prefix..level, 'workers', '0', 'MKSTREAM')
end
-- Nobody reads this stream while the other has jobs, so its abandoned ones would pile up.
for _, entry in ipairs(call('XRANGE', prefix..'warm_up', '-', now() - WANTED_MS, 'COUNT', 64)) do
  local old = 'warm_up/'..entry[1]
  if not is_wanted(entry[2][2], old) then remove(old) end
end
-- A compiler version's keys expire a day after its last worker.
for _, key in ipairs{own_workers, workers, results, result_bytes, prefix..'waiting', prefix..'warm_up'} do
  call('EXPIRE', key, 24 * 3600)
end
if ticket ~= '' then
  local stream, id = split(ticket)
  call('XCLAIM', stream, 'workers', worker, 0, id, 'JUSTID')
end
)";

// Workers that died never leave, so each one that starts or leaves also forgets those long gone.
constexpr std::string_view kLeave = R"(
call('ZREM', workers, ARGV[1])
call('ZREM', own_workers, ARGV[1])
for _, level in ipairs{'waiting', 'warm_up'} do
  for _, consumer in ipairs(redis.pcall('XINFO', 'CONSUMERS', prefix..level, 'workers')) do
    local name, pending, idle = consumer[2], consumer[4], consumer[6]
    if pending == 0 and (name == ARGV[1] or idle > 3600 * 1000) then
      call('XGROUP', 'DELCONSUMER', prefix..level, 'workers', name)
    end
  end
end
)";

constexpr std::string_view kTake = R"(
local worker = ARGV[1]
if tonumber(call('ZSCORE', servers, own_workers) or 0) < now() - DEAD_MS then
  return alive(servers) > 0 and 'other servers' or 'no server'
end
local function next_pending(stream)
  local function own() return call('XPENDING', stream, 'workers', '-', '+', 1, worker)[1] end
  if not own() then
    local dead = call('XPENDING', stream, 'workers', 'IDLE', DEAD_MS, '-', '+', 1)[1]
    if dead then
      call('XCLAIM', stream, 'workers', worker, DEAD_MS, dead[1])
    else
      call('XREADGROUP', 'GROUP', 'workers', worker, 'COUNT', 1, 'STREAMS', stream, '>')
    end
  end
  return own()
end
for _, level in ipairs{'waiting', 'warm_up'} do
  for pending in next_pending, prefix..level do
    local id, count = pending[1], pending[4]
    local ticket = level..'/'..id
    local entry = call('XRANGE', prefix..level, id, id)[1]
    local name = entry and entry[2][2] or ''
    if is_wanted(name, ticket) then
      call('SET', lease(name), 'running '..ticket, 'KEEPTTL')
      return {ticket, name, entry[2][4], count}
    end
    remove(ticket)
  end
end
)";

constexpr std::string_view kFinish = R"(
local ticket, name, result, remembered_ms = unpack(ARGV)
remove(ticket)
if result == '' then return end
local id = call('XADD', results, '*', 'result', result)
call('SET', lease(name), 'done '..id, 'PX', remembered_ms)
local bytes = call('INCRBY', result_bytes, #result)
while bytes > MAX_RESULT_BYTES do
  local oldest = call('XRANGE', results, '-', '+', 'COUNT', 1)[1]
  if not oldest or oldest[1] == id then return call('SET', result_bytes, #result, 'KEEPTTL') end
  call('XDEL', results, oldest[1])
  bytes = call('DECRBY', result_bytes, #oldest[2][2])
end
)";

constexpr std::string_view kCountWorkers = R"(
call('ZADD', servers, now(), own_workers)
call('EXPIRE', servers, 60)
return {alive(own_workers), alive(workers)}
)";

// The first write of a script is the one that a full Valkey refuses.
constexpr std::string_view kProbe = R"(
local text, set, hash, stream = prefix..'probe:text', prefix..'probe:set', prefix..'probe:hash', prefix..'probe:stream'
local function try(...)
  local reply = redis.pcall(...)
  if type(reply) ~= 'table' or not reply.err then return end
  for _, key in ipairs{text, set, hash, stream} do redis.pcall('DEL', key) end
  error({err = reply.err..' (in '..select(1, ...)..')'})
end
for _, command in ipairs{
  {'SET', text, 0}, {'GET', text}, {'INCRBY', text, 1}, {'DECRBY', text, 1}, {'TIME'},
  {'EXPIRE', text, 1}, {'PEXPIRE', text, 1000}, {'DEL', text},
  {'ZADD', set, 0, 'a'}, {'ZSCORE', set, 'a'}, {'ZCOUNT', set, 0, 0}, {'ZREM', set, 'a'},
  {'ZREMRANGEBYSCORE', set, 0, 0}, {'HSET', hash, 'a', 0}, {'HGET', hash, 'a'}, {'HGETALL', hash},
  {'XADD', stream, '1-1', 'a', 0}, {'XGROUP', 'CREATE', stream, 'a', 0}, {'XRANGE', stream, '-', '+'},
  {'XREAD', 'STREAMS', stream, 0}, {'XREADGROUP', 'GROUP', 'a', 'a', 'STREAMS', stream, '>'},
  {'XPENDING', stream, 'a'}, {'XCLAIM', stream, 'a', 'a', 0, '1-1'}, {'XACK', stream, 'a', '1-1'},
  {'XINFO', 'CONSUMERS', stream, 'a'}, {'XGROUP', 'DELCONSUMER', stream, 'a', 'a'},
  {'XDEL', stream, '1-1'}, {'UNLINK', hash, stream},
} do try(unpack(command)) end
)";

int Number(const Reply& reply) {
  int number = 0;
  return absl::SimpleAtoi(reply.text, &number) ? number : 0;
}

}  // namespace

Queue::Queue(const QueueOptions& options, std::string_view fingerprint)
    : valkey_(options),
      prefix_(absl::StrCat("opkiln:1:", fingerprint, options.assembler.empty() ? "" : "+",
                           options.assembler, ":")),
      own_workers_(absl::StrCat(prefix_, "workers:", NameOfSecret(options.secret))) {}

absl::StatusOr<Queue::Enqueued> Queue::Enqueue(std::string_view name, std::string_view job,
                                               Priority priority) {
  OPKILN_ASSIGN_OR_RETURN(
      const Reply reply,
      Run(kEnqueue, name, job, priority == Priority::kWaiting ? "waiting" : "warm_up"));
  return Enqueued{.has_workers = Number(reply[0]) == 1, .result = reply[1].text};
}

absl::Status Queue::Forget(std::string_view name) {
  return Run("call('DEL', lease(ARGV[1]))", name).status();
}

absl::StatusOr<std::vector<std::string>> Queue::ReadResults(std::string& position) {
  OPKILN_ASSIGN_OR_RETURN(const Reply streams,
                          valkey_.Call({"XREAD", "COUNT", "64", "BLOCK", kBlockMs, "STREAMS",
                                        prefix_ + "results", position}));
  std::vector<std::string> results;
  for (const Reply& entry : streams[0][1].items) {
    position = entry[0].text;
    results.push_back(entry[1][1].text);
  }
  return results;
}

absl::Status Queue::DropResults() { return Run("call('UNLINK', results, result_bytes)").status(); }

absl::StatusOr<Queue::Census> Queue::CountWorkers() {
  OPKILN_ASSIGN_OR_RETURN(const Reply counts, Run(kCountWorkers));
  return Census{.workers = Number(counts[0]), .strangers = Number(counts[1]) - Number(counts[0])};
}

absl::Status Queue::Probe() { return Run(kProbe).status(); }

absl::Status Queue::Heartbeat(std::string_view worker, std::string_view ticket) {
  return Run(kHeartbeat, worker, ticket).status();
}

absl::Status Queue::Leave(std::string_view worker) { return Run(kLeave, worker).status(); }

absl::StatusOr<std::optional<Queue::Delivery>> Queue::Take(std::string_view worker) {
  OPKILN_ASSIGN_OR_RETURN(Reply taken, Run(kTake, worker));
  if (taken.text == "no server") return absl::NotFoundError("no server uses the queue");
  if (taken.text == "other servers")
    return absl::FailedPreconditionError("the servers have another OPKILN_QUEUE_SECRET_FILE");
  if (taken.items.empty()) {
    // A script cannot block. What arrives here becomes this worker's own, which the script finds.
    OPKILN_ASSIGN_OR_RETURN(
        const Reply arrived,
        valkey_.Call({"XREADGROUP", "GROUP", "workers", worker, "COUNT", "1", "BLOCK", kBlockMs,
                      "STREAMS", prefix_ + "waiting", prefix_ + "warm_up", ">", ">"}));
    if (arrived.items.empty()) return std::nullopt;
    OPKILN_ASSIGN_OR_RETURN(taken, Run(kTake, worker));
  }
  if (taken.items.empty()) return std::nullopt;
  return Delivery{taken[0].text, taken[1].text, taken[2].text, Number(taken[3])};
}

absl::Status Queue::Finish(const Delivery& delivery, std::string_view result, bool is_reusable) {
  // Long enough for every server that waits to ask once more.
  return Run(kFinish, delivery.ticket, delivery.name, result, is_reusable ? "3600000" : "2000")
      .status();
}

absl::StatusOr<Reply> Queue::Run(std::string_view script, std::string_view a, std::string_view b,
                                 std::string_view c, std::string_view d) {
  return valkey_.Call(
      {"EVAL", absl::StrCat(kPrelude, script), "2", prefix_, own_workers_, a, b, c, d});
}

}  // namespace opkiln::cluster
