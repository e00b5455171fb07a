#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/utf16.h"

namespace opkiln {
namespace {

// On failure, errno has the reason.
bool WriteParts(const std::string& path, int flags, std::initializer_list<std::string_view> parts) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
  if (!file.valid()) return false;
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), rest.data(), rest.size()));
      if (written < 0) return false;
      rest.remove_prefix(written);
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<FileReader> FileReader::Open(const std::string& path) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return absl::ErrnoToStatus(errno, "cannot read " + path);
  return FileReader(path, std::move(file));
}

absl::StatusOr<size_t> FileReader::ReadInto(std::span<std::byte> destination) {
  size_t filled = 0;
  while (filled < destination.size()) {
    const std::span<std::byte> rest = destination.subspan(filled);
    const ssize_t count = TEMP_FAILURE_RETRY(read(file_.get(), rest.data(), rest.size()));
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read " + path_);
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

absl::StatusOr<std::string> FileReader::Read(size_t max_bytes) {
  constexpr size_t kChunk = size_t{16} << 10;
  std::string bytes;
  size_t filled = 0;
  while (filled == bytes.size() && filled < max_bytes) {
    bytes.resize(std::min(max_bytes, filled + kChunk));
    OPKILN_ASSIGN_OR_RETURN(const size_t count,
                            ReadInto(std::as_writable_bytes(std::span(bytes)).subspan(filled)));
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  OPKILN_ASSIGN_OR_RETURN(FileReader reader, FileReader::Open(path));
  return reader.Read(max_bytes);
}

bool IsAt(const FileDescriptor& file, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

std::string StampOf(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return "";
  return absl::StrCat(file.st_dev, " ", file.st_ino, " ", file.st_size, " ", file.st_ctim.tv_sec,
                      ".", file.st_ctim.tv_nsec);
}

absl::Status RefuseUtf16(const std::string& path, std::string_view contents) {
  if (!IsUtf16(contents)) return absl::OkStatus();
  return absl::InvalidArgumentError(path + " is in UTF-16; save it as UTF-8");
}

absl::StatusOr<Secret> ReadSecret(const std::string& path) {
  constexpr size_t kMaxBytes = 4096;
  OPKILN_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxBytes));
  return Secret{std::string(absl::StripAsciiWhitespace(absl::StripPrefix(file, "\xEF\xBB\xBF"))),
                file.size() == kMaxBytes};
}

absl::Status WriteFile(const std::string& path, std::initializer_list<std::string_view> parts,
                       Durability durability) {
  const auto outcome = [&](bool written) {
    return written ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path);
  };
  struct stat info{};
  if (lstat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    return outcome(WriteParts(path, O_TRUNC, parts));
  }
  std::random_device random;  // Writers in other containers may have this thread's id.
  const std::string draft = std::filesystem::path(path).replace_filename(
      absl::StrCat(".opkiln-", random(), random(), ".tmp"));
  const absl::Cleanup remove_draft = [&] { unlink(draft.c_str()); };
  const int flags = O_EXCL | (durability == Durability::kSynced ? O_SYNC : 0);
  return outcome(WriteParts(draft, flags, parts) && rename(draft.c_str(), path.c_str()) == 0);
}

}  // namespace opkiln
