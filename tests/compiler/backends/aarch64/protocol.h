// What the tests and the emulated runner say to each other. A message is a list of fields. Each
// message, and each field in it, follows its length as a uint64_t.
//
//   greeting: the runner's host target, as plain text
//   request:  an artifact, then the dtype, shape, strides and contents of each tensor
//   reply:    an error, or an empty field and then the contents of each tensor

#ifndef OPKILN_TESTS_COMPILER_BACKENDS_AARCH64_PROTOCOL_H_
#define OPKILN_TESTS_COMPILER_BACKENDS_AARCH64_PROTOCOL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace opkiln::testing {

template <typename Range>
void AppendField(std::string& message, const Range& values) {
  static_assert(std::is_scalar_v<typename Range::value_type>, "the other side sees only bytes");
  const auto bytes = std::as_bytes(std::span(values));
  const uint64_t size = bytes.size();
  message.append(reinterpret_cast<const char*>(&size), sizeof(size));
  message.append(reinterpret_cast<const char*>(bytes.data()), size);
}

class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : rest_(message) {}

  bool done() const { return rest_.empty(); }

  std::string_view Next() {
    uint64_t size = 0;
    std::ranges::copy(Take(sizeof(size)), reinterpret_cast<char*>(&size));
    return Take(size);
  }

  template <typename T>
  std::vector<T> NextArray() {
    const std::string_view field = Next();
    std::vector<T> values(field.size() / sizeof(T));
    field.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
    return values;
  }

 private:
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

}  // namespace opkiln::testing

#endif  // OPKILN_TESTS_COMPILER_BACKENDS_AARCH64_PROTOCOL_H_
