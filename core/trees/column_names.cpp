#include "core/trees/column_names.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <charconv>

#include "core/messages.hpp"
#include "core/trees/lexer.hpp"

namespace gptape {
namespace {

// The number in "x12" or "X12".
std::optional<std::size_t> position_in(std::string_view name) {
  if (name.size() < 2 || (name[0] != 'x' && name[0] != 'X')) return std::nullopt;
  std::size_t position = kMaxColumns;  // Stays where the digits overflow.
  const char* end = name.data() + name.size();
  return std::from_chars(name.data() + 1, end, position).ptr == end ? std::optional(position) : std::nullopt;
}

}  // namespace

ColumnNames::ColumnNames(std::size_t count, std::vector<std::string> labels)
    : count_(count), labels_(std::move(labels)) {
  if (!labels_.empty() && labels_.size() != count) refuse("{} labels for {} columns", labels_.size(), count);
  for (std::size_t column = 0; column < labels_.size(); ++column) {
    const std::string& label = labels_[column];
    check_limit("a label", label.size(), "bytes", kMaxLabelBytes);
    const auto [first, is_new] = by_label_.emplace(label, column);
    if (!is_new) refuse("columns {} and {} have the same label {}", first->second, column, quote(label));
    if (!label_like_position_ && position_in(label)) label_like_position_ = label;
  }
}

bool ColumnNames::takes_positions(Variables variables, PositionForm form) const {
  return variables == Variables::kPositions ||
         (variables == Variables::kAuto && !(form.is_standard && label_like_position_));
}

std::optional<std::uint16_t> ColumnNames::by_label(std::string_view name) const {
  if (labels_.empty()) return std::nullopt;
  const auto found = by_label_.find(absl::string_view(name.data(), name.size()));
  return found == by_label_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::uint16_t> ColumnNames::by_position(std::string_view name, PositionForm form) const {
  const auto position = position_in(name);
  if (!position || name[0] != form.letter || *position < form.first || *position - form.first >= count_) {
    return std::nullopt;
  }
  return *position - form.first;
}

std::optional<std::uint16_t> ColumnNames::find(std::string_view name, Variables variables, PositionForm form) const {
  const auto labelled = variables == Variables::kPositions ? std::nullopt : by_label(name);
  const auto placed = takes_positions(variables, form) ? by_position(name, form) : std::nullopt;
  if (labelled && placed && labelled != placed) return std::nullopt;
  return labelled ? labelled : placed;
}

std::string ColumnNames::why_not_found(std::string_view name, Variables variables, PositionForm form) const {
  const auto labelled = by_label(name);
  if (const auto placed = by_position(name, form); labelled && placed) {
    return fmt::format(R"({} is column {} by label but {} by position; pass variables="labels" or "positions")",
                       quote(name), *labelled, *placed);
  }
  const std::string unknown = fmt::format("unknown variable {}", quote(name));
  if (takes_positions(variables, form) &&
      (labels_.empty() || variables == Variables::kPositions || position_in(name))) {
    return fmt::format("{0}; the columns by position are {1}{2} to {1}{3}", unknown, form.letter, form.first,
                       form.first + count_ - 1);
  }
  if (labels_.empty()) return unknown + "; the dataset has no labels";
  if (variables == Variables::kAuto && label_like_position_ && position_in(name)) {
    return fmt::format(
        "{}; positions are off because the label {} looks like one (variables=\"positions\" "
        "turns them on)",
        unknown, quote(*label_like_position_));
  }
  constexpr std::size_t kShown = 5;
  std::vector<std::string> shown(std::min(count_, kShown));
  for (std::size_t column = 0; column < shown.size(); ++column) shown[column] = quote(spelling(column));
  return fmt::format("{}; the labels are {}{}", unknown, fmt::join(shown, ", "), count_ > kShown ? ", ..." : "");
}

std::string ColumnNames::spelling(std::size_t column) const {
  if (labels_.empty()) return fmt::format("x{}", column);
  const std::string& label = labels_[column];
  return is_identifier(label) ? label : fmt::format("`{}`", absl::StrReplaceAll(label, {{"`", "``"}}));
}

}  // namespace gptape
