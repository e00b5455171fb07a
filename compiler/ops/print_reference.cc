#include <cstdio>

#include "compiler/ops/reference.h"

int main() { return std::fputs(opkiln::OperatorReference().c_str(), stdout) < 0 ? 1 : 0; }
