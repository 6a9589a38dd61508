#pragma once

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "core/common.hpp"

namespace gptape {

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(Error::Kind::kBadInput, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// `whose` is such as "the request", and `what` such as "nodes".
inline void check_limit(std::string_view whose, std::size_t count, std::string_view what, std::size_t limit) {
  if (count <= limit) return;
  throw Error(Error::Kind::kTooLarge, fmt::format("{} has {} {}; the limit is {}", whose, count, what, limit));
}

constexpr bool continues_utf8(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

// A caller's text, made short and free of control characters, for use in a message.
inline std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::size_t end = std::min(text.size(), kLongest);
  while (end > 0 && end < text.size() && continues_utf8(text[end])) --end;
  return fmt::format("'{}{}'", absl::Utf8SafeCHexEscape({text.data(), end}), end < text.size() ? "..." : "");
}

}  // namespace gptape
