#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <span>

#include "server/wire.hpp"

namespace gptape::server {

// Cuts and joins predictions into messages that a client's default limit of 4 MiB lets through.
class PredictionStream {
 public:
  // Tells whether the client is still there.
  using Write = std::function<bool(const v1::PredictResponse&)>;

  PredictionStream(Precision precision, Write write) : write_(std::move(write)), precision_(precision) {}

  void add(std::span<const Problem> problems) {
    for (std::size_t first = 0; first < problems.size(); first += kProblemsPerMessage) {
      to_wire(problems.subspan(first, std::min(kProblemsPerMessage, problems.size() - first)),
              *message_.mutable_problems());
      flush();
    }
  }

  void add(std::uint32_t tree, std::size_t first_row, std::span<const std::byte> values) {
    for (std::size_t offset = 0; offset < values.size(); offset += kValueBytesPerMessage) {
      const auto piece = values.subspan(offset, std::min(kValueBytesPerMessage, values.size() - offset));
      const std::size_t row = first_row + offset / size_of(precision_);
      const bool fits = message_.values().size() + piece.size() <= kValueBytesPerMessage;
      if (!fits || row != message_.first_row() || piece.size() != piece_bytes_) flush();
      piece_bytes_ = piece.size();
      message_.set_first_row(row);
      message_.mutable_trees()->append(reinterpret_cast<const char*>(&tree), sizeof tree);
      message_.mutable_values()->append(reinterpret_cast<const char*>(piece.data()), piece.size());
    }
  }

  void flush() {
    if (message_.values().empty() && message_.problems().empty()) return;
    with_type(precision_, [&]<class T>(T) { unify_nans<T>(*message_.mutable_values()); });
    if (!write_(message_)) throw Error(Error::Kind::kCancelled, "the call was cancelled");
    message_.Clear();
  }

 private:
  // The sign of a NaN can depend on the order of a sum's operands, and so on sharing.
  template <class T>
  static void unify_nans(std::string& bytes) {
    for (T& value : std::span(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T))) {
      value = std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
    }
  }

  static constexpr std::size_t kValueBytesPerMessage = std::size_t{1} << 20;
  static constexpr std::size_t kProblemsPerMessage = 1000;

  Write write_;
  Precision precision_;
  std::size_t piece_bytes_ = 0;
  v1::PredictResponse message_;
};

}  // namespace gptape::server
