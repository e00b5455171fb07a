#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/builder.h"
#include "compiler/graph/lexer.h"
#include "compiler/graph/number.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/spelling.h"
#include "compiler/graph/text.h"

namespace opkiln {
namespace {

using NameSet = absl::flat_hash_set<std::string>;

std::string Claim(std::string name, NameSet& taken) {
  while (!taken.insert(name).second) name += '_';
  return name;
}

std::string FormatTable(const Node& node) {
  const DType dtype = node.type.dtype;
  const auto append = [&](std::string* out, uint64_t bits) {
    out->append(FormatScalar(ScalarFromBits(dtype, bits), dtype));
  };
  return absl::StrCat("[", absl::StrJoin(node.attributes.elements, ", ", append), "]");
}

std::string FormatValue(const Node& node, const std::vector<std::string>& names) {
  if (node.op == Op::kConstant) return FormatScalar(node.attributes.value, node.type.dtype);
  if (node.op == Op::kTable) return FormatTable(node);
  std::vector<std::string> parts;
  for (const NodeId operand : node.operands) parts.push_back(SpellName(names[operand]));
  const Arguments arguments = ArgumentsOf(node);
  const auto add = [&](Attribute attribute, std::string_view value) {
    parts.push_back(absl::StrCat(AttributeName(attribute), "=", value));
  };
  if (arguments.axes) add(Attribute::kAxes, FormatShape(ShapeOf(*arguments.axes)));
  if (arguments.axis) add(Attribute::kAxis, absl::StrCat(*arguments.axis));
  if (arguments.start) add(Attribute::kStart, absl::StrCat(*arguments.start));
  if (arguments.length) add(Attribute::kLength, absl::StrCat(*arguments.length));
  if (arguments.step) add(Attribute::kStep, absl::StrCat(*arguments.step));
  if (node.op == Op::kFetch) {
    add(Attribute::kStart,
        absl::StrCat(node.attributes.start, ", strides=", FormatShape(node.attributes.strides)));
  }
  if (node.op == Op::kPlace)
    parts.push_back(absl::StrCat("strides=", FormatShape(node.attributes.strides)));
  if (arguments.keep_dims) add(Attribute::kKeepDims, "true");
  if (arguments.dtype) add(Attribute::kDType, DTypeName(*arguments.dtype));
  if (arguments.shape) add(Attribute::kShape, FormatShape(*arguments.shape));
  return absl::StrCat(InfoOf(node.op).name, "(", absl::StrJoin(parts, ", "), ")");
}

// After `assign x`, the name x means the new value, so an assignment that needs the old one reads
// it through a second name.
std::string FormatAssignments(const Graph& graph, std::vector<std::string> names) {
  NameSet taken(names.begin(), names.end());
  for (const Output& output : graph.outputs) taken.insert(output.name);
  std::string aliases;
  std::string assignments;
  std::vector<bool> overwritten(graph.nodes.size());
  for (const auto& [input, value] : graph.assignments) {
    if (overwritten[value]) {
      const std::string old = Claim(absl::StrCat("old", value), taken);
      absl::StrAppend(&aliases, old, " = ", SpellName(std::exchange(names[value], old)), "\n");
      overwritten[value] = false;
    }
    absl::StrAppend(&assignments, "assign ", SpellName(graph.nodes[input].name), " = ",
                    SpellName(names[value]), "\n");
    overwritten[input] = true;
  }
  return aliases + assignments;
}

}  // namespace

std::vector<std::string> NameNodes(const Graph& graph) {
  std::vector<std::string> names(graph.nodes.size());
  NameSet taken;
  for (const NodeId input : graph.inputs) {
    names[input] = graph.nodes[input].name;
    taken.insert(names[input]);
  }
  for (const auto& [name, value] : graph.outputs) {
    if (taken.insert(name).second && names[value].empty()) names[value] = name;
  }
  for (size_t id = 0; id < names.size(); ++id) {
    const std::string& own = graph.nodes[id].name;
    if (names[id].empty() && IsPlainName(own) && taken.insert(own).second) names[id] = own;
  }
  for (size_t id = 0; id < names.size(); ++id) {
    if (names[id].empty()) names[id] = Claim(absl::StrCat("t", id), taken);
  }
  return names;
}

std::string PrintGraph(const Graph& graph) {
  const std::vector<std::string> names = NameNodes(graph);
  std::string text = absl::StrCat("opkiln ", kTextFormVersion, "\n");
  for (const NodeId input : graph.inputs) {
    const Node& node = graph.nodes[input];
    absl::StrAppend(&text, "input ", SpellName(names[input]), ": ", FormatType(node.type));
    if (!node.attributes.strides.empty()) {
      absl::StrAppend(&text, " strides ", FormatShape(node.attributes.strides));
    }
    text += '\n';
  }
  for (const auto& [extent, least, most, reason] : graph.preconditions) {
    absl::StrAppend(&text, "require ", least, " <= ", extent, " <= ", most, " ", SpellName(reason),
                    "\n");
  }
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op == Op::kInput) continue;
    absl::StrAppend(&text, SpellName(names[id]), ": ", FormatType(node.type), " = ",
                    FormatValue(node, names), "\n");
  }
  for (const auto& [name, value] : graph.outputs) {
    absl::StrAppend(&text, "output ", SpellName(name));
    if (names[value] != name) absl::StrAppend(&text, " = ", SpellName(names[value]));
    text += '\n';
  }
  return text + FormatAssignments(graph, names);
}

}  // namespace opkiln
