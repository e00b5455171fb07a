// The kernels' random bits, for when there is no kernel.

#ifndef OPKILN_PYTHON_NATIVE_PHILOX_H_
#define OPKILN_PYTHON_NATIVE_PHILOX_H_

#include <array>
#include <cstdint>

namespace opkiln::python {

// The operator `random_bits` for the dtype u32: the first word of Philox4x32-10.
inline uint32_t RandomBits(uint64_t seed, uint64_t position) {
  constexpr int kRounds = 10;
  constexpr std::array<uint64_t, 2> kMultipliers = {0xd2511f53, 0xcd9e8d57};
  constexpr std::array<uint32_t, 2> kKeySteps = {0x9e3779b9, 0xbb67ae85};
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  std::array<uint32_t, 2> key = {low(seed), low(seed >> 32)};
  std::array<uint32_t, 4> words = {low(position), low(position >> 32), 0, 0};
  for (int round = 0; round < kRounds; ++round) {
    const uint64_t first = words[0] * kMultipliers[0];
    const uint64_t second = words[2] * kMultipliers[1];
    words = {low(second >> 32) ^ words[1] ^ key[0], low(second),
             low(first >> 32) ^ words[3] ^ key[1], low(first)};
    key = {key[0] + kKeySteps[0], key[1] + kKeySteps[1]};
  }
  return words[0];
}

}  // namespace opkiln::python

#endif  // OPKILN_PYTHON_NATIVE_PHILOX_H_
