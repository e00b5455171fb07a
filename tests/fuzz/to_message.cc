// Copies a request from standard input to standard output, as a binary Graph message.

#include <iostream>
#include <iterator>
#include <string>

#include "compiler/import/graph_proto.h"
#include "compiler/import/import.h"

int main() {
  const auto graph = opkiln::ImportGraph(std::string(std::istreambuf_iterator<char>(std::cin), {}));
  return graph.ok() && opkiln::ToProto(*graph).SerializeToOstream(&std::cout) ? 0 : 1;
}
