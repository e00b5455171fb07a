#include "server/auth/token_file.h"

#include <filesystem>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"

namespace opkiln {

constexpr size_t kMaxTokenFileBytes = size_t{1} << 20;

absl::StatusOr<std::unique_ptr<TokenFile>> TokenFile::Watch(std::string path, AccessPolicy& policy,
                                                            const Clock& clock) {
  auto file = absl::WrapUnique(new TokenFile(std::move(path), policy));
  OPKILN_RETURN_IF_ERROR(file->Read());
  // A pipe can be read only once.
  if (std::error_code ignored; !std::filesystem::is_regular_file(file->path_, ignored)) return file;
  file->thread_.emplace(clock, absl::Seconds(1), [self = file.get()] {
    absl::Status read = self->Read();
    const absl::MutexLock lock(self->mutex_);
    self->problem_ = std::move(read);
  });
  return file;
}

absl::Status TokenFile::problem() const {
  const absl::MutexLock lock(mutex_);
  return problem_;
}

absl::Status TokenFile::Read() {
  OPKILN_ASSIGN_OR_RETURN(const std::string text, ReadFile(path_, kMaxTokenFileBytes + 1));
  OPKILN_RETURN_IF_ERROR(RefuseUtf16(path_, text));
  const absl::Status read = text.size() > kMaxTokenFileBytes
                                ? absl::InvalidArgumentError("it is larger than 1 MiB")
                                : policy_.AcceptTokens(text);
  return read.ok() ? read : absl::InvalidArgumentError(absl::StrCat(path_, ": ", read.message()));
}

}  // namespace opkiln
