#include "core/trees/parser.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <numbers>

#include "core/messages.hpp"
#include "core/trees/clamp.hpp"
#include "core/trees/lexer.hpp"

namespace gptape {
namespace {

using Kind = Token::Kind;

// How tightly an infix operator binds, as in Python.
enum Binding : std::uint8_t { kBracket, kComparison, kSum, kProduct, kSign, kPower };

Binding binding_of(Op op) {
  switch (op) {
    case Op::kAdd:
    case Op::kSub: return kSum;
    case Op::kMul:
    case Op::kDiv: return kProduct;
    case Op::kPow: return kPower;
    default: return kComparison;
  }
}

// Polish notation lets these take any number of operands, combined from the left.
bool is_variadic(Op op) { return (op >= Op::kAdd && op <= Op::kDiv) || op == Op::kMin || op == Op::kMax; }

[[noreturn]] void expected(std::string_view what, const Token& found) {
  throw SyntaxError{found.text.data(), fmt::format("expected {} but found {}", what,
                                                   found.kind == Kind::kEnd ? "the end" : quote(found.text))};
}

// Appends trees to a TreeArrays. Operators wait on an explicit stack, so depth costs no call frames.
class Parser {
 public:
  Parser(const ColumnNames& names, Variables variables, const Dialect& dialect, TreeArrays& out)
      : names_(names), variables_(variables), dialect_(dialect), out_(out) {}

  void add(std::string_view text, std::uint32_t tree) {
    const std::size_t first_node = out_.opcodes.size();
    // Text such as "(- x 1)" and "(- x + 1)" starts alike, so the likelier notation goes first.
    const bool polish = starts_like_polish(text);
    auto error = attempt(text, polish);
    if (error) {
      auto second = attempt(text, !polish);
      if (!second || second->place > error->place) error = std::move(second);
    }
    if (error) {
      const auto place = 1 + std::count_if(text.data(), error->place, std::not_fn(continues_utf8));
      out_.problems.push_back({tree, fmt::format("character {}: {}", place, error->cause)});
    }
    out_.lengths.push_back(static_cast<std::uint32_t>(out_.opcodes.size() - first_node));
  }

 private:
  static constexpr Op kNoFunction = Op::kConstant;

  // An operator that waits for its right operand, or an open bracket with the function that it calls.
  struct Waiting {
    const char* place;
    Binding binding;
    Op op = kNoFunction;
    std::uint32_t operands = 0;
  };

  static bool starts_like_polish(std::string_view text) {
    Lexer lexer(text);
    if (!lexer.take_open()) return false;
    try {
      const Token head = lexer.next();
      return lexer.at_space() && (head.kind == Kind::kSymbol || find_operator(head.text));
    } catch (const SyntaxError&) {
      return false;
    }
  }

  std::optional<SyntaxError> attempt(std::string_view text, bool polish) {
    first_node_ = out_.opcodes.size();
    const std::size_t first_column = out_.columns.size();
    const std::size_t first_constant = out_.constants.size();
    lexer_ = Lexer(text);
    waiting_.clear();
    try {
      polish ? read_polish() : read_infix();
      return std::nullopt;
    } catch (SyntaxError& error) {
      out_.opcodes.resize(first_node_);
      out_.columns.resize(first_column);
      out_.constants.resize(first_constant);
      return std::move(error);
    }
  }

  void read_infix() {
    for (;;) {
      read_infix_operand();
      Token token = lexer_.next();
      for (; token.kind == Kind::kClose; token = lexer_.next()) close_bracket(token);
      if (token.kind == Kind::kComma) {
        release(kComparison);
        if (waiting_.empty() || waiting_.back().op == kNoFunction) expected("an operator", token);
        ++waiting_.back().operands;
      } else if (token.kind == Kind::kSymbol) {
        wait_for_right_operand(token, binding_of(token.op), dialect_.meaning_of(token.op));
      } else if (token.kind == Kind::kEnd) {
        release(kComparison);
        if (!waiting_.empty()) expected("')'", token);
        return;
      } else if (const auto word = dialect_.infix_words.find(token.text); word != dialect_.infix_words.end()) {
        wait_for_right_operand(token, kSum, word->second);
      } else {
        expected("an operator", token);
      }
    }
  }

  // Reads signs, opening brackets and function names, up to and including one leaf.
  void read_infix_operand() {
    for (;;) {
      const Token token = next_within_limit();
      const char* place = token.text.data();
      if (token.kind == Kind::kName && lexer_.take_open()) {
        waiting_.push_back({place, kBracket, function_named(token)});
      } else if (token.kind == Kind::kOpen) {
        waiting_.push_back({place, kBracket});
      } else if (token.op == Op::kSub) {
        if (dialect_.signs_numbers && lexer_.at_digit()) return emit_constant(-lexer_.next().number);
        waiting_.push_back({place, kSign, Op::kNeg});
      } else if (token.op != Op::kAdd) {
        emit_leaf(token);
        return;
      }
    }
  }

  void wait_for_right_operand(const Token& symbol, Binding binding, Op op) {
    if (binding == kComparison) {
      release(kSum);
      if (!waiting_.empty() && waiting_.back().binding == kComparison) {
        throw SyntaxError{symbol.text.data(), "comparisons cannot be chained; add brackets"};
      }
    } else if (binding != kPower) {  // Powers group from the right.
      release(binding);
    }
    waiting_.push_back({symbol.text.data(), binding, op});
  }

  void close_bracket(const Token& token) {
    release(kComparison);
    if (waiting_.empty()) throw SyntaxError{token.text.data(), "this ')' closes nothing"};
    Waiting& bracket = waiting_.back();
    ++bracket.operands;
    if (bracket.op != kNoFunction) emit_call(bracket);
    waiting_.pop_back();
  }

  // Emits the waiting operators that bind at least as tightly as `binding`.
  void release(Binding binding) {
    for (; !waiting_.empty() && waiting_.back().binding >= binding; waiting_.pop_back()) {
      emit(waiting_.back().op);
    }
  }

  void read_polish() {
    do {
      const Token token = next_within_limit();
      if (token.kind == Kind::kOpen) {
        open_list();
        continue;
      }
      if (token.kind == Kind::kClose && !waiting_.empty()) {
        close_list();
      } else if (token.kind == Kind::kEnd && !waiting_.empty()) {
        expected("')'", token);
      } else if ((token.op == Op::kSub || token.op == Op::kAdd) && !lexer_.at_space()) {
        emit_leaf(lexer_.next());
        if (token.op == Op::kSub) emit(Op::kNeg);
      } else {
        emit_leaf(token);
      }
      if (waiting_.empty()) break;
      Waiting& list = waiting_.back();
      if (++list.operands > 1 && is_variadic(list.op)) emit(list.op);
    } while (!waiting_.empty());
    if (const Token token = lexer_.next(); token.kind != Kind::kEnd) expected("the end", token);
  }

  void open_list() {
    const Token head = lexer_.next();
    const bool is_sign = (head.op == Op::kSub || head.op == Op::kAdd) && !lexer_.at_space() && !lexer_.at('(');
    if (is_sign || (head.kind != Kind::kSymbol && head.kind != Kind::kName)) expected("an operator", head);
    waiting_.push_back(
        {head.text.data(), kBracket, head.kind == Kind::kName ? function_named(head) : dialect_.meaning_of(head.op)});
  }

  void close_list() {
    const Waiting& list = waiting_.back();
    if (list.op == Op::kSub && list.operands == 1) {
      emit(Op::kNeg);
    } else if (!is_variadic(list.op) || list.operands < 2) {
      emit_call(list);
    }
    waiting_.pop_back();
  }

  Token next_within_limit() {
    const Token token = lexer_.next();
    check_size(token.text.data());
    return token;
  }

  void check_size(const char* place) const {
    if (std::max(out_.opcodes.size() - first_node_, waiting_.size()) <= kMaxTreeNodes) return;
    throw SyntaxError{place, fmt::format("the tree passes the limit of {} nodes", kMaxTreeNodes)};
  }

  [[nodiscard]] Op function_named(const Token& name) const {
    if (const auto op = dialect_.find_function(name.text)) return *op;
    throw SyntaxError{name.text.data(), fmt::format("unknown function {}", quote(name.text))};
  }

  void emit_call(const Waiting& call) {
    const OpInfo op = call.op == kClamp ? OpInfo{"clamp", 3} : info(call.op);
    if (call.operands != op.arity) {
      throw SyntaxError{call.place,
                        fmt::format("{} takes {} argument(s) but has {}", op.name, op.arity, call.operands)};
    }
    if (call.op != kClamp) return emit(call.op);
    write_clamp(out_);
    check_size(call.place);
  }

  void emit(Op op) {
    if (op == Op::kNeg && out_.opcodes.back() == Op::kConstant) {
      out_.constants.back() = -out_.constants.back();
    } else {
      out_.opcodes.push_back(op);
      if (dialect_.is_all_finite) out_.opcodes.push_back(Op::kFinite);
    }
  }

  void emit_leaf(const Token& token) {
    if (token.kind == Kind::kNumber) {
      emit_constant(token.number);
    } else if (token.kind == Kind::kName) {
      emit_name(token.text, token);
    } else if (token.kind == Kind::kQuotedName) {
      emit_name(absl::StrReplaceAll({token.text.data() + 1, token.text.size() - 2}, {{"``", "`"}}), token);
    } else {
      expected("a number, a variable or '('", token);
    }
  }

  // A column's label wins over a named constant.
  void emit_name(std::string_view name, const Token& token) {
    if (const auto column = names_.find(name, variables_, dialect_.positions)) {
      out_.opcodes.push_back(Op::kVariable);
      out_.columns.push_back(*column);
    } else if (token.text == "pi") {
      emit_constant(std::numbers::pi);
    } else if (token.text == "inf" || token.text == "Inf") {
      emit_constant(std::numeric_limits<double>::infinity());
    } else if (token.text == "nan" || token.text == "NaN") {
      emit_constant(std::numeric_limits<double>::quiet_NaN());
    } else {
      throw SyntaxError{token.text.data(), names_.why_not_found(name, variables_, dialect_.positions)};
    }
  }

  void emit_constant(double value) {
    out_.opcodes.push_back(Op::kConstant);
    out_.constants.push_back(value);
    const bool may_overflow = !(std::abs(value) <= std::numeric_limits<float>::max());
    if (dialect_.is_all_finite && may_overflow) out_.opcodes.push_back(Op::kFinite);
  }

  const ColumnNames& names_;
  Variables variables_;
  const Dialect& dialect_;
  TreeArrays& out_;
  Lexer lexer_{""};
  std::size_t first_node_ = 0;
  std::vector<Waiting> waiting_;
};

}  // namespace

TreeArrays parse(std::span<const std::string_view> texts, const ColumnNames& names, Variables variables,
                 DialectName dialect_name) {
  constexpr std::size_t kCharactersPerNode = 4;
  const Tasks tasks(texts.size(), [&](std::size_t tree) { return 1 + texts[tree].size() / kCharactersPerNode; });
  std::vector<TreeArrays> parts(tasks.size());
  std::atomic<std::size_t> nodes = 0;
  tasks.run([&](std::size_t task, std::size_t first, std::size_t last) {
    TreeArrays part;
    part.opcodes.reserve(2 * kNodesPerTask);
    part.columns.reserve(kNodesPerTask);
    part.constants.reserve(kNodesPerTask / 4);
    Parser parser(names, variables, dialect(dialect_name), part);
    for (std::size_t tree = first, counted = 0; tree < last; ++tree) {
      parser.add(texts[tree], static_cast<std::uint32_t>(tree));
      // Text can stand for far more nodes than it has characters.
      if (part.opcodes.size() - counted < kNodesPerTask && tree + 1 < last) continue;
      nodes += part.opcodes.size() - std::exchange(counted, part.opcodes.size());
      check_limit("the text so far", nodes, "nodes", kMaxRequestNodes);
    }
    parts[task] = std::move(part);
  });
  return join(parts, NodeOrder::kPostfix);
}

}  // namespace gptape
