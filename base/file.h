// Reading and writing files. Errors name the path and the system's reason.

#ifndef OPKILN_BASE_FILE_H_
#define OPKILN_BASE_FILE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file_descriptor.h"

namespace opkiln {

// Reads a file or a pipe from start to end.
class FileReader {
 public:
  static absl::StatusOr<FileReader> Open(const std::string& path);

  // Each reads less than it was asked for only at the end of the file.
  absl::StatusOr<size_t> ReadInto(std::span<std::byte> destination);
  absl::StatusOr<std::string> Read(size_t max_bytes);

 private:
  FileReader(std::string path, FileDescriptor file)
      : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  FileDescriptor file_;
};

// The first `max_bytes` of a file, or all of it.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes);

// Whether `path` leads to this open file.
bool IsAt(const FileDescriptor& file, const std::string& path);

// Changes whenever the file is written, replaced or removed.
std::string StampOf(const std::string& path);

// INVALID_ARGUMENT if a file's contents are UTF-16, as Windows PowerShell writes them.
absl::Status RefuseUtf16(const std::string& path, std::string_view contents);

struct Secret {
  std::string text;           // Without a byte-order mark or surrounding white space.
  bool is_truncated = false;  // The file has 4 KiB or more, and only that much was read.
};
absl::StatusOr<Secret> ReadSecret(const std::string& path);

// With kSynced, a power cut leaves the old file or the new one, never a part of it.
enum class Durability : uint8_t { kCached, kSynced };

// Writes `parts` one after another. A plain file is replaced at once or not at all; a device, a
// pipe or a link is written through.
absl::Status WriteFile(const std::string& path, std::initializer_list<std::string_view> parts,
                       Durability durability = Durability::kCached);

}  // namespace opkiln

#endif  // OPKILN_BASE_FILE_H_
