#pragma once

// Translates between gptape.v1 messages and the core's types. Results borrow from the messages.

#include <optional>
#include <span>
#include <string>

#include "core/data/dataset_builder.hpp"
#include "core/evaluator.hpp"
#include "core/fitting/options.hpp"
#include "core/trees/parser.hpp"
#include "gptape/v1/gptape.pb.h"

namespace gptape::server {

template <class Item>
std::string to_bytes(std::span<const Item> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

Shape from_wire(const v1::DatasetShape& shape);
RowBlock from_wire(const v1::RowBlock& block);
Math from_wire(v1::Math math);
Scoring scoring_of(const v1::EvaluateRequest& request);
Mask tree_masks_of(const v1::Rows& rows);
Selection from_wire(const v1::Rows& rows, const Shape& shape);
TreeArrays from_wire(const v1::TextTrees& text, const ColumnNames& names);

// A request's trees in either format, checked.
class RequestTrees {
 public:
  RequestTrees(const v1::Trees& trees, const ColumnNames& names);
  [[nodiscard]] const Population& population() const { return population_; }
  // The caller's own. The population's differ from these if there are formulas, and origins() then relates them.
  [[nodiscard]] std::span<const double> given_constants() const { return given_.constants; }
  [[nodiscard]] std::span<const std::uint32_t> origins() const {
    return written_ ? written_->origins : std::span<const std::uint32_t>();
  }

 private:
  TreeArrays read_;  // Whatever cannot be borrowed from the message.
  PackedTrees given_;
  std::optional<TreeArrays> written_;  // If there are formulas.
  Population population_;
};

FitOptions fit_options_of(const v1::FitConstantsRequest& request, const RequestTrees& trees);

void to_wire(const Shape& shape, v1::DatasetShape& out);
void to_wire(const PackedTrees& trees, v1::PackedTrees& out);
void to_wire(std::span<const Problem> problems, google::protobuf::RepeatedPtrField<v1::Problem>& out);
void to_wire(std::span<const Score> scores, bool linear_scaling, v1::EvaluateResponse& out);
// The caller's constants, with the values that the population's have been given.
std::string to_wire(std::span<const double> fitted, const RequestTrees& trees);

}  // namespace gptape::server
