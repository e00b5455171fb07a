// Checks graph files on the emulated GPU, against the interpreter.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "base/file.h"
#include "compiler/graph/limits.h"
#include "compiler/import/import.h"
#include "tests/compiler/backends/cuda/emulated_gpu.h"

int main(int argc, char** argv) {
  CLI::App app("Checks graph files on the emulated GPU. Skips those that are refused or large.");
  std::vector<std::string> files;
  int64_t max_elements = int64_t{1} << 18;
  app.add_option("FILE", files)->required()->check(CLI::ExistingFile);
  app.add_option("--max-elements", max_elements, "Of any one tensor")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  const auto is_large = [&](const opkiln::Node& node) {
    return ElementCount(node.type.shape).MayExceed(max_elements);
  };
  int passed = 0;
  int failed = 0;
  for (const std::string& file : files) {
    const auto graph =
        opkiln::ImportGraph(opkiln::ReadFile(file, opkiln::kMaxRequestBytes).value());
    if (!graph.ok() || std::ranges::any_of(graph->nodes, is_large)) continue;
    const absl::Status status = opkiln::testing::EmulatedGpu().Check(*graph);
    ++(status.ok() ? passed : failed);
    if (!status.ok()) std::cout << file << ": " << status.message() << '\n';
  }
  std::cout << passed << " passed, " << failed << " failed, " << files.size() - passed - failed
            << " skipped\n";
  return passed > 0 && failed == 0 ? 0 : 1;
}
