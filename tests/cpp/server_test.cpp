// The parts of the server that threads share. `make tsan` runs these under ThreadSanitizer.

#include <gmock/gmock.h>
#include <grpc/support/log.h>
#include <spdlog/spdlog.h>
#include <tbb/global_control.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

#include "core/cpu/cpu_backend.hpp"
#include "cuda/cuda_backend.hpp"
#include "server/probe.hpp"
#include "server/serve.hpp"
#include "server/service.hpp"
#include "tests/cpp/support.hpp"

namespace gptape::server {
namespace {

using test::refusal;
using testing::HasSubstr;

constexpr std::size_t kRows = 4096;
constexpr Shape kShape{Precision::kFloat64, kRows, 1, true};

// Its only column is `value`, and its target 0.
DatasetBuilder filled_with(double value) {
  const test::Values column(kRows, value);
  const test::Values target(kRows);
  DatasetBuilder builder(kShape, {}, kShape.bytes());
  builder.append({.features = std::as_bytes(std::span(column)), .target = std::as_bytes(std::span(target))});
  return builder;
}

void eventually(const std::function<bool()>& holds) {
  for (int tries = 0; !holds(); ++tries) {
    ASSERT_LT(tries, 3000);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

TEST(Store, EvictsTheLeastRecentlyUsedOfTheIdleDatasets) {
  const auto backend = cpu::make_backend();
  backend->memory().set_limit(3 * kShape.bytes());
  DatasetStore store(*backend, 100);
  const std::array receipts{store.add(filled_with(0)), store.add(filled_with(1)), store.add(filled_with(2))};
  const auto in_use = store.find(receipts[0].id);
  std::ignore = store.find(receipts[2].id);
  std::ignore = store.find(receipts[1].id);

  store.add(filled_with(3));
  EXPECT_THAT(refusal([&] { std::ignore = store.find(receipts[2].id); }), HasSubstr("no such dataset"));
  EXPECT_THAT(refusal([&] { std::ignore = backend->memory().take(3 * kShape.bytes()); }), HasSubstr("out of memory"));
  EXPECT_EQ(store.totals().datasets, 3);  // What could not succeed has evicted nothing.

  // The upload that was evicted has no hold on a later one.
  const auto later = store.add(filled_with(2));
  EXPECT_THAT(refusal([&] { store.drop(receipts[2]); }), HasSubstr("no such dataset"));
  store.drop(later);
  EXPECT_EQ(backend->memory().used(), 2 * kShape.bytes());
}

TEST(Store, KeepsOnlySoManyDatasets) {
  const auto backend = cpu::make_backend();
  DatasetStore store(*backend, 2);
  for (int value = 0; value < 5; ++value) store.add(filled_with(value));
  EXPECT_EQ(store.totals().datasets, 2);
  EXPECT_EQ(store.totals().evictions, 3);
}

TEST(Threads, UploadScoreDropEvictAndCancelAtOnce) {
  // The sanitizer cannot see into TBB, whose workers are thus left out.
  const tbb::global_control alone(tbb::global_control::max_allowed_parallelism, 1);
  spdlog::set_level(spdlog::level::warn);
  const auto real = cpu::make_backend();
  real->memory().set_limit(6 * kShape.bytes());
  test::SlowBackend backend(*real, 1e6);  // So that every request takes turns.
  DatasetStore store(backend, 100);
  Telemetry telemetry("127.0.0.1:0");
  Gate gate({.queue_requests = 5}, backend, telemetry);
  StallWatch stalls(std::chrono::hours(1));
  std::atomic<int> answers = 0;

  const auto one_call = [&](grpc::ServerContext& context, int value, bool cancels) {
    const DatasetStore::Receipt receipt = store.add(filled_with(value));
    const auto dataset = store.find(receipt.id);
    if (value % 2 == 0) store.drop(receipt);
    const test::Parsed trees({"x0 + 1", "x0 * 2"}, dataset->names);
    const RunOptions options{.is_cancelled = [=] { return cancels; }};
    const Scores scores = evaluate(backend, {*dataset, dataset->counted, trees.population, options}, {Metric::kMae});
    EXPECT_EQ((test::Values{scores.trees[0].fitness, scores.trees[1].fitness}),
              (test::Values{value + 1.0, value * 2.0}));
    StallWatch::Stream(stalls, context).wait_for(v1::Timing(), [&] { return ++answers > 0; });
  };
  const auto keep_calling = [&](int thread) {
    for (int call = 0; call < 100 || answers < 300; ++call) {
      grpc::ServerContext context;
      const grpc::Status status =
          gate.pass(context, "Evaluate", 1, [&] { one_call(context, (thread + call) % 9, call % 7 == 0); });
      EXPECT_THAT(status.error_code(), testing::AnyOf(grpc::OK, grpc::CANCELLED, grpc::UNAVAILABLE, grpc::NOT_FOUND,
                                                      grpc::RESOURCE_EXHAUSTED));
      stalls.cancel_overdue();
      telemetry.set({gate.load(), store.totals().datasets, store.list().size(), 0, backend.memory().used(), 0});
      if (call % 50 == 0) backend.memory().free_all_spare_buffers();
      EXPECT_LE(backend.memory().used(), backend.memory().limit());
    }
  };
  std::vector<std::jthread> threads(8);
  for (int number = 0; std::jthread & thread : threads) thread = std::jthread(keep_calling, number++);
  threads.clear();

  backend.memory().free_all_spare_buffers();
  EXPECT_EQ(backend.memory().used(), store.totals().bytes);
  EXPECT_EQ(gate.load().count, 0);
}

TEST(Threads, LongRequestsTakeTurnsAndAShortOneGoesAhead) {
  const tbb::global_control alone(tbb::global_control::max_allowed_parallelism, 1);
  const auto backend = cpu::make_backend();
  const auto never = [] { return false; };
  const auto first = backend->lease_queue();
  first->pace(kLaunchSeconds, never);
  backend->lease_queue()->pace(kLaunchSeconds / 100, never);

  int polls = 0;
  EXPECT_THAT(refusal([&] { backend->lease_queue()->pace(kLaunchSeconds, [&] { return ++polls == 3; }); }),
              HasSubstr("cancelled"));

  std::atomic<bool> is_in_line = false;
  bool has_had_turn = false;  // The turns alone guard this.
  const std::jthread second([&] {
    const auto queue = backend->lease_queue();
    queue->pace(kLaunchSeconds, [&] { return is_in_line = true, false; });
    has_had_turn = true;
  });
  eventually([&] { return is_in_line.load(); });
  EXPECT_FALSE(has_had_turn);
  first->pace(kLaunchSeconds, never);
  EXPECT_TRUE(has_had_turn);
}

class MortalBackend final : public test::ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;
  [[nodiscard]] std::string fatal_fault() const override { return is_dead ? "it fell off the bus" : ""; }

  std::atomic<bool> is_dead = false;
};

// What serve() throws once `kill` has been called.
std::string last_words(Backend& backend, const std::function<void()>& kill) {
  spdlog::set_level(spdlog::level::warn);
  gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});  // The probe tries TLS first.
  const Address address(fmt::format("unix:{}gptape-test-{}", testing::TempDir(), getpid()));
  const auto never = [] { return std::this_thread::sleep_for(std::chrono::milliseconds(10)), false; };
  auto ending = std::async(std::launch::async, [&] { return refusal([&] { serve({}, address, backend, never); }); });
  eventually([&] { return is_serving(address.text()); });
  kill();
  std::string words = ending.get();
  EXPECT_FALSE(is_serving(address.text()));
  return words;
}

TEST(Serve, EndsWithAnErrorWhenItsDeviceDies) {
  const auto real = cpu::make_backend();
  MortalBackend backend(*real);
  EXPECT_EQ(last_words(backend, [&] { backend.is_dead = true; }), "cpu has failed for good: it fell off the bus");
}

// In a process of its own, whose context it ruins.
TEST(ServeDeathTest, NoticesAnIllegalAddressOnTheGpu) {
  if (const std::string no_gpu = refusal([] { cuda::list_devices(); }); !no_gpu.empty()) GTEST_SKIP() << no_gpu;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto serve_and_crash = [] {
    const auto backend = cuda::make_backend(0);
    fmt::print(stderr, "{}", last_words(*backend, [&] { backend->lease_queue()->run(Fold{.rows = 1, .width = 1}); }));
    std::_Exit(1);
  };
  EXPECT_EXIT(serve_and_crash(), testing::ExitedWithCode(1), "cuda:0 has failed for good: an illegal memory access");
}

}  // namespace
}  // namespace gptape::server
