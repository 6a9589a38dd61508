#include "server/wire.hpp"

#include <bit>
#include <cstring>
#include <deque>

#include "core/data/selection.hpp"
#include "core/messages.hpp"
#include "core/parallel_copy.hpp"
#include "core/trees/formulas.hpp"

namespace gptape::server {
namespace {

static_assert(std::endian::native == std::endian::little, "arrays are read in place");

// The core's enumerations have the wire's values.
static_assert(v1::Op_ARRAYSIZE == kPublicOpCount);
static_assert(v1::Metric_MAX == static_cast<int>(Metric::kGplearnSpearman));
static_assert(v1::Dialect_MAX == static_cast<int>(DialectName::kEvogp));
static_assert(v1::Status_MAX == static_cast<int>(Status::kTooManyConstants));
static_assert(v1::NODE_ORDER_BREADTH_FIRST == static_cast<int>(NodeOrder::kBreadthFirst));
static_assert(v1::VARIABLES_POSITIONS == static_cast<int>(Variables::kPositions));
static_assert(v1::MATH_FAST == static_cast<int>(Math::kFast));

// proto3 lets any number through, such as one from a newer client.
template <class Core, class Wire>
Core known(Wire value) {
  const auto* type = google::protobuf::GetEnumDescriptor<Wire>();
  if (type->FindValueByNumber(value) == nullptr)
    refuse("{} is no {} that this server knows", static_cast<int>(value), type->name());
  return static_cast<Core>(value);
}

template <class Item>
std::span<const Item> array_in(const std::string& bytes, std::string_view field) {
  if (bytes.size() % sizeof(Item) != 0)
    refuse("{} has {} bytes, which is no multiple of {}", field, bytes.size(), sizeof(Item));
  return {reinterpret_cast<const Item*>(bytes.data()), bytes.size() / sizeof(Item)};
}

// An array of Wide, in place, or of Narrow, widened into `room`.
template <class Narrow, class Wide>
std::span<const Wide> widened(const std::string& bytes, std::string_view field, bool is_narrow, HostArray<Wide>& room) {
  if (!is_narrow) return array_in<Wide>(bytes, field);
  const auto narrow = array_in<Narrow>(bytes, field);
  room.resize(narrow.size());
  parallel_copy(narrow, room.data());
  return room;
}

PackedTrees unpack(const v1::PackedTrees& trees, TreeArrays& room) {
  check_limit("the request", trees.opcodes().size(), "nodes", kMaxRequestNodes);
  // No node takes more than one of each, and widening must not multiply what is wrong anyway.
  if (std::max(trees.columns().size() / 2, trees.constants().size() / 8) > trees.opcodes().size()) {
    refuse("there are more columns or constants than opcodes");
  }
  return {known<NodeOrder>(trees.order()), array_in<Op>(trees.opcodes(), "opcodes"),
          widened<std::uint8_t>(trees.columns(), "columns", trees.narrow_columns(), room.columns),
          widened<float>(trees.constants(), "constants", trees.narrow_constants(), room.constants),
          array_in<std::uint32_t>(trees.lengths(), "lengths")};
}

TreeArrays write_out(const PackedTrees& trees, const google::protobuf::RepeatedPtrField<v1::Formula>& given) {
  std::deque<TreeArrays> rooms;
  std::vector<Formula> formulas;
  for (const v1::Formula& formula : given) {
    formulas.push_back({formula.arity(), unpack(formula.body(), rooms.emplace_back())});
  }
  return write_out(trees, formulas);
}

template <class Field>
void collect(std::span<const Score> scores, Field Score::*field, std::string& bytes) {
  bytes.resize(scores.size() * sizeof(Field));
  for (std::size_t tree = 0; tree < scores.size(); ++tree) {
    std::memcpy(&bytes[tree * sizeof(Field)], &(scores[tree].*field), sizeof(Field));
  }
}

}  // namespace

Shape from_wire(const v1::DatasetShape& shape) {
  const bool is_float32 = known<v1::Precision>(shape.precision()) == v1::PRECISION_FLOAT32;
  return {is_float32 ? Precision::kFloat32 : Precision::kFloat64, shape.rows(), shape.columns(), shape.has_target(),
          shape.has_weights()};
}

RowBlock from_wire(const v1::RowBlock& block) {
  return {std::as_bytes(std::span(block.features())), block.column_major(), std::as_bytes(std::span(block.target())),
          array_in<double>(block.weights(), "weights")};
}

Math from_wire(v1::Math math) { return known<Math>(math); }

Scoring scoring_of(const v1::EvaluateRequest& request) {
  const double delta = request.huber_delta();
  return {known<Metric>(request.metric()), request.linear_scaling(), delta == 0 ? 1 : delta};
}

Mask tree_masks_of(const v1::Rows& rows) { return array_in<std::uint8_t>(rows.tree_masks(), "tree_masks"); }

Selection from_wire(const v1::Rows& rows, const Shape& shape) {
  switch (rows.choice_case()) {
    case v1::Rows::kSlice: return select_slice(shape, rows.slice().start(), rows.slice().step(), rows.slice().count());
    case v1::Rows::kMask: return select_mask(shape, array_in<std::uint8_t>(rows.mask(), "mask"));
    case v1::Rows::kIndices: return select_indices(shape, array_in<std::uint32_t>(rows.indices(), "indices"));
    default: return {.count = shape.rows};
  }
}

TreeArrays from_wire(const v1::TextTrees& text, const ColumnNames& names) {
  const auto joined = static_cast<std::size_t>(std::ranges::count(text.joined_trees(), '\0'));
  check_limit("the request", text.trees_size() + joined, "trees", kMaxRequestTrees);
  std::vector<std::string_view> trees(text.trees().begin(), text.trees().end());
  for (std::string_view rest = text.joined_trees(); !rest.empty();) {
    const std::size_t end = rest.find('\0');
    if (end == std::string_view::npos) refuse("the last of joined_trees lacks its NUL");
    trees.push_back(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  return parse(trees, names, known<Variables>(text.variables()), known<DialectName>(text.dialect()));
}

RequestTrees::RequestTrees(const v1::Trees& trees, const ColumnNames& names)
    : read_(trees.has_text() ? from_wire(trees.text(), names) : TreeArrays()),
      given_(trees.has_text() ? read_.view() : unpack(trees.packed(), read_)),
      written_(trees.packed().formulas().empty() ? std::nullopt
                                                 : std::optional(write_out(given_, trees.packed().formulas()))),
      population_(written_ ? written_->view() : given_, names.count(),
                  std::move((written_ ? *written_ : read_).problems)) {}

FitOptions fit_options_of(const v1::FitConstantsRequest& request, const RequestTrees& trees) {
  const auto held = array_in<std::uint8_t>(request.fixed(), "fixed");
  if (!held.empty() && held.size() != trees.given_constants().size()) {
    refuse("fixed has {} entries, and the trees {} constants", held.size(), trees.given_constants().size());
  }
  return {request.iterations() == 0 ? FitOptions().iterations : request.iterations(),
          request.restarts(),
          request.seed(),
          request.fix_weights(),
          request.fit_exponents(),
          trees.origins(),
          held};
}

void to_wire(const Shape& shape, v1::DatasetShape& out) {
  out.set_precision(shape.precision == Precision::kFloat32 ? v1::PRECISION_FLOAT32 : v1::PRECISION_FLOAT64);
  out.set_rows(shape.rows);
  out.set_columns(static_cast<std::uint32_t>(shape.features));
  out.set_has_target(shape.has_target);
  out.set_has_weights(shape.has_weights);
}

void to_wire(const PackedTrees& trees, v1::PackedTrees& out) {
  out.set_order(static_cast<v1::NodeOrder>(trees.order));
  out.set_opcodes(to_bytes(trees.opcodes));
  out.set_columns(to_bytes(trees.columns));
  out.set_constants(to_bytes(trees.constants));
  out.set_lengths(to_bytes(trees.lengths));
}

void to_wire(std::span<const Problem> problems, google::protobuf::RepeatedPtrField<v1::Problem>& out) {
  for (const Problem& problem : problems) {
    v1::Problem& added = *out.Add();
    added.set_tree(problem.tree);
    added.set_message(problem.message);
  }
}

void to_wire(std::span<const Score> scores, bool linear_scaling, v1::EvaluateResponse& out) {
  collect(scores, &Score::fitness, *out.mutable_fitness());
  collect(scores, &Score::status, *out.mutable_status());
  if (!linear_scaling) return;
  collect(scores, &Score::slope, *out.mutable_slope());
  collect(scores, &Score::intercept, *out.mutable_intercept());
}

std::string to_wire(std::span<const double> fitted, const RequestTrees& trees) {
  if (fitted.size() == trees.given_constants().size() && trees.origins().empty()) return to_bytes(fitted);
  std::vector<double> constants(trees.given_constants().begin(), trees.given_constants().end());
  for (std::size_t at = 0; at < fitted.size(); ++at) {
    if (trees.origins()[at] != kNoOrigin) constants[trees.origins()[at]] = fitted[at];
  }
  return to_bytes<double>(constants);
}

}  // namespace gptape::server
