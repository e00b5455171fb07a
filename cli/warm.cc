#include <unistd.h>

#include <cstdio>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/graph_files.h"
#include "cli/report.h"
#include "client/bundle_index.h"
#include "client/messages.h"

namespace opkiln::cli {
namespace {

struct WarmArguments : OptionGroups<GraphSetOptions, ReportOptions> {
  bool check = false;
  std::string bundle;
};

// Files are read a group at a time, so that any number of them fits in memory.
constexpr size_t kMaxGroupFiles = 1024;
constexpr size_t kMaxGroupBytes = size_t{64} << 20;

// One line of a terminal. Anywhere else it shows nothing.
class ProgressBar {
 public:
  explicit ProgressBar(uint64_t total) : total_(total) {}

  void Show(uint64_t done) const {
    constexpr uint64_t kWidth = 30;
    if (!is_shown_ || done > total_) return;
    absl::FPrintF(stderr, "\r[%-*s] %d/%d", kWidth, std::string(kWidth * done / total_, '#'), done,
                  total_);
  }
  void Erase() const {
    if (is_shown_) std::fputs("\r\033[K", stderr);
  }

 private:
  const uint64_t total_;
  const bool is_shown_ = total_ > 0 && isatty(STDERR_FILENO) == 1;
};

class Warmer {
 public:
  Warmer(const client::Client& client, const WarmArguments& options)
      : client_(client),
        options_(options),
        files_(FindGraphFiles(options.paths, failures_)),
        total_(failures_.count() + files_.size() * options.targets.size()),
        bar_(total_) {}

  absl::Status Run() {
    absl::Status status;
    for (std::span<const std::string> rest = files_; !rest.empty() && status.ok();) {
      const GraphFiles group = ReadGroup(rest);
      for (const std::string& target : options_.targets) {
        if (status.ok()) status = Send(group, target);
      }
    }
    bar_.Erase();
    // What the server never answered has failed too.
    const uint64_t failed = total_ - compiled_ - cached_ - missing_;
    std::vector<Field> fields = {{"compiled", compiled_}, {"cached", cached_}, {"failed", failed}};
    if (options_.check) fields.push_back({"missing", missing_});
    PrintReport(fields, options_.json);
    if (!status.ok()) return status;
    if (failed > 0) return absl::UnknownError(absl::StrFormat("%d of %d failed", failed, total_));
    if (missing_ > 0)
      return absl::NotFoundError(absl::StrFormat("%d of %d are missing", missing_, total_));
    return absl::OkStatus();
  }

 private:
  GraphFiles ReadGroup(std::span<const std::string>& rest) {
    GraphFiles group;
    for (size_t bytes = 0;
         !rest.empty() && group.names.size() < kMaxGroupFiles && bytes < kMaxGroupBytes;
         rest = rest.subspan(1)) {
      if (auto source = client::GraphSource::FromFile(rest[0]); source.ok()) {
        bytes += source->contents().size();
        group.names.push_back(rest[0]);
        group.sources.push_back(*std::move(source));
      } else {
        bar_.Erase();
        failures_.Add(source.status().message(), options_.targets.size());
      }
    }
    return group;
  }

  absl::Status Send(const GraphFiles& group, const std::string& target) {
    const client::CompileOptions compile = {.target = target,
                                            .omit_artifact = true,
                                            .tile = options_.tile,
                                            .warm_up = true,
                                            .cache_only = options_.check};
    return client_.CompileBatch(
        group.sources, compile,
        [&](size_t index, const absl::StatusOr<client::CompiledKernel>& kernel) {
          if (kernel.ok()) {
            ++(kernel->cache_hit || kernel->merged ? cached_ : compiled_);
          } else {
            ReportFailure(group.names[index], target, kernel.status());
          }
          bar_.Show(compiled_ + cached_ + missing_ + failures_.count());
        });
  }

  void ReportFailure(const std::string& file, const std::string& target,
                     const absl::Status& error) {
    bar_.Erase();
    if (options_.check && absl::IsNotFound(error)) {
      ++missing_;
      absl::FPrintF(stderr, "%s: missing for %s\n", file, target);
    } else {
      failures_.Add(options_.targets.size() > 1 ? absl::StrFormat("%s (%s)", file, target) : file,
                    error);
    }
  }

  const client::Client& client_;
  const WarmArguments& options_;
  Failures failures_;
  const std::vector<std::string> files_;
  const uint64_t total_;
  const ProgressBar bar_;
  uint64_t compiled_ = 0;
  uint64_t cached_ = 0;
  uint64_t missing_ = 0;
};

absl::Status CheckBundle(const WarmArguments& options) {
  OPKILN_ASSIGN_OR_RETURN(const auto bundle, client::BundleIndex::Open(options.bundle));
  OPKILN_ASSIGN_OR_RETURN(const GraphFiles files, ReadGraphFiles(options.paths));
  uint64_t cached = 0;
  uint64_t lower = 0;
  uint64_t missing = 0;
  for (const std::string& name : options.targets) {
    OPKILN_ASSIGN_OR_RETURN(const std::string target, client::ResolveTarget(name));
    for (size_t i = 0; i < files.sources.size(); ++i) {
      const v1::CompileRequest request =
          client::RequestFor(files.sources[i], target, {.tile = options.tile});
      std::optional served = request;
      while (served && !bundle->Find(*served)) served = client::ForLowerTarget(*served);
      ++(served ? cached : missing);
      if (served && served->target().name() != target) ++lower;
      if (!served)
        absl::FPrintF(stderr, "%s: missing for %s: %s\n", files.names[i], target,
                      Printable(bundle->ExplainMiss(request)));
    }
  }
  PrintReport({{"compiled", uint64_t{0}},
               {"cached", cached},
               {"failed", uint64_t{0}},
               {"missing", missing},
               {"lower_target", lower}},
              options.json);
  if (missing == 0) return absl::OkStatus();
  return absl::NotFoundError(absl::StrFormat("%d of %d are missing", missing, cached + missing));
}

absl::Status Warm(const client::Client& client, const WarmArguments& options) {
  if (options.check && !options.bundle.empty()) return CheckBundle(options);
  return Warmer(client, options).Run();
}

}  // namespace

void DefineWarm(Command& command) {
  WarmArguments& options = command.Runs(Warm);
  options.AddTo(command);
  command.bundle_flag = &options.bundle;
  command.Add(
      {{"--check", &options.check, "Compile nothing, and list what the server or --bundle lacks"}});
}

}  // namespace opkiln::cli
