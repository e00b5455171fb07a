#include "cli/npy.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "base/file.h"
#include "tests/support/scratch_directory.h"

namespace opkiln::cli {
namespace {

using testing::IsSubstring;
using Values = std::vector<uint16_t>;

std::string Npy(const std::string& dict, const Values& data, char version = 1) {
  std::string size(version == 1 ? 2 : 4, '\0');
  size[0] = static_cast<char>(dict.size());
  return std::string("\x93NUMPY") + version + '\0' + size + dict +
         std::string(reinterpret_cast<const char*>(data.data()), data.size() * 2);
}

std::string Dict(const std::string& descr, const std::string& shape, const char* order = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + order + ", 'shape': " + shape + ", }\n";
}

class NpyTest : public testing::Test {
 protected:
  // Returns the error's message, and leaves the elements in `values`.
  std::string Read(const std::string& file, const std::vector<int64_t>& shape,
                   DType dtype = DType::kU16) {
    EXPECT_TRUE(WriteFile(path, {file}).ok());
    values.assign(runtime::ByteSize({nullptr, dtype, shape}) / 2, 0xdead);
    return std::string(ReadNpy(path, {values.data(), dtype, shape}).message());
  }

  ScratchDirectory folder;
  std::string path = folder.path() / "x.npy";
  Values values;
};

TEST_F(NpyTest, WritesWhatNumpyDoes) {
  Values data = {1, 2, 3};
  ASSERT_TRUE(WriteNpy(path, {data.data(), DType::kF16, std::vector<int64_t>{3}}).ok());
  std::string dict = Dict("<f2", "(3,)");
  dict.insert(dict.size() - 1, 128 - 10 - dict.size(), ' ');
  EXPECT_EQ(*ReadFile(path, 1000), Npy(dict, data));
}

TEST_F(NpyTest, RoundTripsEveryDTypeAndRank) {
  for (const DTypeInfo& info : kDTypes) {
    for (const std::vector<int64_t>& shape : {std::vector<int64_t>{}, {5}, {2, 0}, {2, 1, 3}}) {
      std::vector<uint8_t> written(runtime::ByteSize({nullptr, info.dtype, shape}));
      std::iota(written.begin(), written.end(), 1);
      std::vector<uint8_t> read(written.size());
      ASSERT_TRUE(WriteNpy(path, {written.data(), info.dtype, shape}).ok());
      ASSERT_TRUE(ReadNpy(path, {read.data(), info.dtype, shape}).ok());
      EXPECT_EQ(read, written) << info.name;
    }
  }
}

TEST_F(NpyTest, ReadsEveryVersionAndSpelling) {
  for (const std::string& file :
       {Npy(Dict("<u2", "(2,)"), {7, 8}, 2), Npy(Dict("<u2", "(2,)"), {7, 8}, 3),
        Npy(Dict("<u2", "(2L,)"), {7, 8}), Npy(Dict(">u2", "(2,)"), {0x700, 0x800}),
        Npy(R"({"shape":( 2, ),"descr" : "=u2","fortran_order":False})", {7, 8})}) {
    EXPECT_EQ(Read(file, {2}), "");
    EXPECT_EQ(values, (Values{7, 8}));
  }
}

TEST_F(NpyTest, ConvertsFortranOrder) {
  // numpy.arange(12).reshape(2, 3, 2).ravel("F")
  const Values stored = {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11};
  EXPECT_EQ(Read(Npy(Dict("<u2", "(2, 3, 2)", "True"), stored), {2, 3, 2}), "");
  EXPECT_EQ(values, (Values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST_F(NpyTest, TakesBothSpellingsOfAScalar) {
  EXPECT_EQ(Read(Npy(Dict("<u2", "()"), {4}), {1}), "");
  EXPECT_EQ(Read(Npy(Dict("<u2", "(1,)"), {5}), {}), "");
  EXPECT_EQ(values, Values{5});
}

TEST_F(NpyTest, ReadsBFloat16AsRawBitsButNotFromHalf) {
  for (const char* descr : {"|V2", "<V2", "<u2"}) {
    EXPECT_EQ(Read(Npy(Dict(descr, "(1,)"), {0x3f80}), {1}, DType::kBF16), "");
    EXPECT_EQ(values, Values{0x3f80});
  }
  EXPECT_EQ(Read(Npy(Dict("<f2", "(1,)"), {1}), {1}, DType::kBF16),
            path + " holds f16[1], but the graph takes bf16[1]");
}

TEST_F(NpyTest, NamesTheCauseOfARefusal) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "not a .npy file"},
      {"PK\3\4 and so on", "zip archive"},
      {Npy(Dict("<u2", "(2,)"), {1, 2}, 4), "version 4"},
      {Npy(Dict("<u2", "(2,)"), {1}), "has 2 of 4 bytes"},
      {Npy(Dict("<u2", "(2,)"), {}).substr(0, 30), "damaged header"},
      {Npy(Dict("<u2", "(two,)"), {1, 2}), "damaged header"},
      {Npy(Dict("<u2", "(2, 1)"), {1, 2}), "holds u16[2,1], but the graph takes u16[2]"},
      {Npy(Dict("|O", "(2,)"), {1, 2}), "NumPy's dtype 'O'"},
  };
  for (const auto& [file, cause] : cases) {
    const std::string message = Read(file, {2});
    EXPECT_PRED_FORMAT2(IsSubstring, cause, message);
    EXPECT_TRUE(message.starts_with(path));
  }
}

TEST(NpyFileNameTest, StaysInItsFolder) {
  EXPECT_EQ(NpyFileName("%0 é"), "%0 é.npy");
  EXPECT_EQ(NpyFileName("../x"), "..%2Fx.npy");
  EXPECT_EQ(NpyFileName("/a/b"), "%2Fa%2Fb.npy");
  EXPECT_EQ(NpyFileName(std::string_view("..\0", 3)), "..%00.npy");
}

}  // namespace
}  // namespace opkiln::cli
