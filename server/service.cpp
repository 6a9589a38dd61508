#include "server/service.hpp"

#include "core/data/selection.hpp"
#include "core/data/tree_masks.hpp"
#include "core/fitting/fit.hpp"
#include "core/messages.hpp"
#include "core/stopwatch.hpp"
#include "core/trees/formulas.hpp"
#include "server/prediction_stream.hpp"
#include "server/wire.hpp"

namespace gptape::server {
namespace {

void need_target(const Dataset& dataset) {
  if (!dataset.shape.has_target) refuse("the dataset has no target y, so it can only be used to predict");
}

void check_cancelled(const grpc::ServerContext& context) {
  if (context.IsCancelled()) throw Error(Error::Kind::kCancelled, "the call was cancelled");
}

RunOptions run_options(grpc::ServerContext* context, v1::Math math) {
  return {.math = from_wire(math), .is_cancelled = [context] { return context->IsCancelled(); }};
}

double node_rows(const Request& request) {
  return static_cast<double>(request.population.node_count()) * static_cast<double>(request.rows.count);
}

}  // namespace

Service::Service(const Settings& settings, Backend& backend)
    : settings_(settings),
      backend_(backend),
      telemetry_(settings.metrics),
      gate_(settings, backend, telemetry_),
      uploads_("uploads", {settings.queue_requests, backend.memory().limit()}),
      stalls_(std::chrono::seconds(settings.stall_seconds)),
      datasets_(backend, kMaxDatasets) {}

void Service::tend() {
  stalls_.cancel_overdue();
  const auto [datasets, bytes, evictions] = datasets_.totals();
  telemetry_.set({gate_.load(), datasets, bytes, evictions, backend_.memory().used(), backend_.memory().limit()});
}

void Service::score(const std::string& method, grpc::ServerContext* context, const v1::EvaluateRequest& request,
                    v1::EvaluateResponse& response, const auto& find_scores) {
  const Stopwatch whole;
  const auto held = datasets_.find(request.dataset_id());
  const Dataset& dataset = *held;
  need_target(dataset);
  const Scoring scoring = scoring_of(request);
  const v1::Rows& rows = request.rows();
  std::optional<Selection> some_rows;
  if (rows.has_tree_masks() || scoring.metric == Metric::kGplearnSpearman) {
    some_rows = from_wire(rows, dataset.shape);
    if (some_rows->count == 0) refuse("rows selects no row");
  } else if (rows.choice_case() != v1::Rows::CHOICE_NOT_SET) {
    some_rows = counted_rows(dataset, from_wire(rows, dataset.shape));
  }
  RunOptions options = run_options(context, request.math());
  options.stop_early = !request.no_early_stop();
  options.share_subtrees = !request.no_shared_subtrees();

  const Stopwatch reading;
  const RequestTrees trees(request.trees(), dataset.names);
  const Mask masks = tree_masks_of(rows);
  if (rows.has_tree_masks()) check_tree_masks(dataset.shape, masks, trees.population().size());
  const double reading_seconds = reading.seconds();
  const Request work{dataset, some_rows ? *some_rows : dataset.counted, trees.population(), options, masks};
  const Scores scores = find_scores(work, scoring, trees);

  to_wire(scores.trees, request.linear_scaling(), response);
  to_wire(trees.population().problems(), *response.mutable_problems());
  v1::Timing& timing = *response.mutable_timing();
  timing.set_compile(reading_seconds + scores.compile_seconds);
  timing.set_device(scores.device_seconds);
  timing.set_total(whole.seconds());
  telemetry_.count_stages(method, timing);
  telemetry_.count_work(method, node_rows(work));
}

grpc::Status Service::Upload(grpc::ServerContext* context, grpc::ServerReader<v1::UploadRequest>* reader,
                             v1::UploadResponse* response) {
  return gate_.pass(*context, "Upload", 0, [&] {
    v1::UploadRequest request;
    StallWatch::Stream stream(stalls_, *context);
    const auto read = [&] { return stream.wait_for(request, [&] { return reader->Read(&request); }); };
    const bool has_header = read() && request.has_header();
    check_cancelled(*context);
    if (!has_header) refuse("an upload must start with a header");
    const Shape shape = from_wire(request.header().shape());
    check_shape(shape, backend_.memory().limit());
    const Allowance::Ticket staging = uploads_.admit(shape.bytes());

    const auto& labels = request.header().labels();
    DatasetBuilder builder(shape, {labels.begin(), labels.end()}, backend_.memory().limit());
    while (read()) {
      if (!request.has_block()) refuse("only blocks of rows may follow an upload's header");
      builder.append(from_wire(request.block()));
    }
    check_cancelled(*context);
    const DatasetStore::Receipt receipt = datasets_.add(std::move(builder));
    response->set_dataset_id(receipt.id);
    response->set_residency(receipt.residency);
    if (context->IsCancelled()) datasets_.drop(receipt);  // Nobody will learn the id.
  });
}

grpc::Status Service::Evaluate(grpc::ServerContext* context, const v1::EvaluateRequest* request,
                               v1::EvaluateResponse* response) {
  return gate_.pass(*context, "Evaluate", request->ByteSizeLong(), [&] {
    score("Evaluate", context, *request, *response,
          [&](const Request& work, const Scoring& scoring, const RequestTrees& /*trees*/) {
            return evaluate(backend_, work, scoring);
          });
  });
}

grpc::Status Service::FitConstants(grpc::ServerContext* context, const v1::FitConstantsRequest* request,
                                   v1::FitConstantsResponse* response) {
  return gate_.pass(*context, "FitConstants", request->ByteSizeLong(), [&] {
    score("FitConstants", context, request->scoring(), *response->mutable_scores(),
          [&](const Request& work, const Scoring& scoring, const RequestTrees& trees) {
            Fit fit = fit_constants(backend_, work, scoring, fit_options_of(*request, trees));
            response->set_constants(to_wire(fit.constants, trees));
            return std::move(fit.scores);
          });
  });
}

grpc::Status Service::Predict(grpc::ServerContext* context, const v1::PredictRequest* request,
                              grpc::ServerWriter<v1::PredictResponse>* writer) {
  return gate_.pass(*context, "Predict", request->ByteSizeLong(), [&] {
    const auto dataset = datasets_.find(request->dataset_id());
    if (request->case_errors()) need_target(*dataset);
    if (request->rows().has_tree_masks()) refuse("rows: only evaluate takes a mask for each tree");
    const Selection rows = from_wire(request->rows(), dataset->shape);
    const RequestTrees trees(request->trees(), dataset->names);
    StallWatch::Stream watched(stalls_, *context);
    PredictionStream stream(dataset->shape.precision, [&](const v1::PredictResponse& message) {
      return watched.wait_for(message, [&] { return writer->Write(message); });
    });
    stream.add(trees.population().problems());
    const Request work{*dataset, rows, trees.population(), run_options(context, request->math())};
    (request->case_errors() ? case_errors : predict)(
        backend_, work, [&](std::size_t tree, std::size_t first_row, std::span<const std::byte> values) {
          stream.add(static_cast<std::uint32_t>(tree), first_row, values);
        });
    stream.flush();
    telemetry_.count_work("Predict", node_rows(work));
  });
}

grpc::Status Service::Parse(grpc::ServerContext* context, const v1::ParseRequest* request,
                            v1::ParseResponse* response) {
  return gate_.pass(*context, "Parse", request->ByteSizeLong(), [&] {
    const TreeArrays parsed = from_wire(request->trees(), datasets_.find(request->dataset_id())->names);
    to_wire(parsed.view(), *response->mutable_trees());
    to_wire(parsed.problems, *response->mutable_problems());
  });
}

grpc::Status Service::Explain(grpc::ServerContext* context, const v1::ExplainRequest* request,
                              v1::ExplainResponse* response) {
  return gate_.pass(*context, "Explain", request->ByteSizeLong(), [&] {
    const auto dataset = datasets_.find(request->dataset_id());
    const RequestTrees trees(request->trees(), dataset->names);
    response->set_listing(explain(backend_, {*dataset, {.count = dataset->shape.rows}, trees.population()}));
    to_wire(trees.population().problems(), *response->mutable_problems());
  });
}

grpc::Status Service::Drop(grpc::ServerContext* context, const v1::DropRequest* request,
                           v1::DropResponse* /*response*/) {
  return gate_.pass(*context, "Drop", std::nullopt, [&] {
    datasets_.drop({request->dataset_id(), request->residency()});
  });
}

grpc::Status Service::Info(grpc::ServerContext* context, const v1::InfoRequest* /*request*/,
                           v1::InfoResponse* response) {
  return gate_.pass(*context, "Info", std::nullopt, [&] {
    response->set_version(GPTAPE_VERSION);
    response->set_device(backend_.device());
    response->set_device_description(backend_.description());
    response->set_memory_used(datasets_.totals().bytes);
    response->set_memory_limit(backend_.memory().limit());
    for (const auto& [id, shape] : datasets_.list()) {
      v1::DatasetInfo& dataset = *response->add_datasets();
      dataset.set_short_id(id);
      to_wire(shape, *dataset.mutable_shape());
      dataset.set_bytes(shape.bytes());
    }
    for (std::size_t opcode = 0; opcode < kPublicOpCount; ++opcode) {
      if (kOps[opcode].arity == 0) continue;
      v1::OperatorInfo& op = *response->add_operators();
      op.set_op(static_cast<v1::Op>(opcode));
      op.set_name(std::string(kOps[opcode].name));
      op.set_arity(kOps[opcode].arity);
    }
    response->mutable_limits()->insert({{"tree_nodes", kMaxTreeNodes},
                                        {"request_nodes", kMaxRequestNodes},
                                        {"request_trees", kMaxRequestTrees},
                                        {"explained_nodes", kMaxExplainedNodes},
                                        {"formulas", kMaxFormulas},
                                        {"formula_operands", kMaxFormulaOperands},
                                        {"columns", kMaxColumns},
                                        {"label_bytes", kMaxLabelBytes},
                                        {"datasets", kMaxDatasets},
                                        {"queue_requests", settings_.queue_requests},
                                        {"queue_bytes", settings_.queue_bytes},
                                        {"stall_seconds", settings_.stall_seconds},
                                        {"rows", kMaxRows},
                                        {"message_bytes", kMaxMessageBytes},
                                        {"fitted_constants", kMaxFittedConstants},
                                        {"fit_iterations", kMaxFitIterations},
                                        {"fit_restarts", kMaxFitRestarts}});
  });
}

}  // namespace gptape::server
