#pragma once

#include "core/trees/parser.hpp"

namespace gptape {

// Replaces the last three subtrees, a, low and high, with Julia's clamp of them. It is no operator, since the tape
// has no instruction of three operands, and min and max alone would differ where low is above high.
void write_clamp(TreeArrays& trees);

}  // namespace gptape
