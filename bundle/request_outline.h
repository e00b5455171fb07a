// Says how two requests differ, from their text alone.

#ifndef OPKILN_BUNDLE_REQUEST_OUTLINE_H_
#define OPKILN_BUNDLE_REQUEST_OUTLINE_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace opkiln {

class RequestOutline {
 public:
  // It is most exact for the text form. Of any other, it can only say that they differ.
  explicit RequestOutline(std::string_view text);

  // Smaller for a request that is more likely to be the same code at other sizes.
  double DistanceTo(const RequestOutline& other) const;
  // Such as "shape: `input x: f32[4]` became `input x: f32[5]`", from `old` to this one.
  std::string DifferenceFrom(const RequestOutline& old) const;

 private:
  std::map<std::string, int> operators_;  // With how often each is used.
  std::vector<std::string> inputs_;       // Their statements.
  std::vector<std::string> others_;
};

}  // namespace opkiln

#endif  // OPKILN_BUNDLE_REQUEST_OUTLINE_H_
