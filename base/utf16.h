#ifndef OPKILN_BASE_UTF16_H_
#define OPKILN_BASE_UTF16_H_

#include <string_view>

namespace opkiln {

// By its byte-order mark, or by the zeros between ASCII characters.
inline bool IsUtf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ||
         (bytes.size() >= 4 && ((bytes[0] == 0 && bytes[2] == 0 && bytes[1] != 0) ||
                                (bytes[1] == 0 && bytes[3] == 0 && bytes[0] != 0)));
}

}  // namespace opkiln

#endif  // OPKILN_BASE_UTF16_H_
