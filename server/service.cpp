#include "server/service.hpp"

#include <spdlog/spdlog.h>

#include "core/data/selection.hpp"
#include "core/data/tree_masks.hpp"
#include "core/fitting/fit.hpp"
#include "core/messages.hpp"
#include "core/stopwatch.hpp"
#include "server/listener.hpp"
#include "server/prediction_stream.hpp"
#include "server/wire.hpp"

namespace gptape::server {
namespace {

grpc::StatusCode code_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::kBadInput: return grpc::INVALID_ARGUMENT;
    case Error::Kind::kNotFound: return grpc::NOT_FOUND;
    case Error::Kind::kTooLarge: return grpc::RESOURCE_EXHAUSTED;
    case Error::Kind::kCancelled: return grpc::CANCELLED;
    default: return grpc::INTERNAL;
  }
}

grpc::Status answer(const auto& handler) {
  grpc::Status status;
  try {
    handler();
  } catch (const Error& error) {
    status = {code_of(error.kind()), error.what()};
  } catch (const std::bad_alloc&) {
    status = {grpc::RESOURCE_EXHAUSTED, "the server is out of memory"};
  } catch (const std::exception& error) {
    status = {grpc::INTERNAL, error.what()};
  }
  if (status.error_code() == grpc::INTERNAL) spdlog::error("{}", status.error_message());
  return status;
}

void need_target(const Dataset& dataset) {
  if (!dataset.shape.has_target) refuse("the dataset has no target y, so it can only be used to predict");
}

RunOptions run_options(grpc::ServerContext* context, v1::Math math) {
  return {.math = from_wire(math), .is_cancelled = [context] { return context->IsCancelled(); }};
}

// Checks a request, has find_scores(request, scoring, trees) do the work, and writes the answer.
void score(grpc::ServerContext* context, const Dataset& dataset, const v1::EvaluateRequest& request,
           v1::EvaluateResponse& response, const auto& find_scores) {
  const Stopwatch whole;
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
}

}  // namespace

grpc::Status Service::Upload(grpc::ServerContext* context, grpc::ServerReader<v1::UploadRequest>* reader,
                             v1::UploadResponse* response) {
  return answer([&] {
    v1::UploadRequest request;
    if (!reader->Read(&request) || !request.has_header()) refuse("an upload must start with a header");
    const auto& labels = request.header().labels();
    const std::size_t limit = backend_.memory_limit();
    DatasetBuilder builder(from_wire(request.header().shape()), {labels.begin(), labels.end()},
                           limit - std::min(limit, datasets_.bytes()));
    while (reader->Read(&request)) {
      if (!request.has_block()) refuse("only blocks of rows may follow an upload's header");
      builder.append(from_wire(request.block()));
    }
    response->set_dataset_id(datasets_.add(std::move(builder)));
    if (context->IsCancelled()) datasets_.drop(response->dataset_id());  // Nobody will learn the id.
  });
}

grpc::Status Service::Evaluate(grpc::ServerContext* context, const v1::EvaluateRequest* request,
                               v1::EvaluateResponse* response) {
  return answer([&] {
    score(context, *datasets_.find(request->dataset_id()), *request, *response,
          [&](const Request& work, const Scoring& scoring, const RequestTrees& /*trees*/) {
            return evaluate(backend_, work, scoring);
          });
  });
}

grpc::Status Service::FitConstants(grpc::ServerContext* context, const v1::FitConstantsRequest* request,
                                   v1::FitConstantsResponse* response) {
  return answer([&] {
    score(context, *datasets_.find(request->scoring().dataset_id()), request->scoring(), *response->mutable_scores(),
          [&](const Request& work, const Scoring& scoring, const RequestTrees& trees) {
            Fit fit = fit_constants(backend_, work, scoring, fit_options_of(*request, trees));
            response->set_constants(to_wire(fit.constants, trees));
            return std::move(fit.scores);
          });
  });
}

grpc::Status Service::Predict(grpc::ServerContext* context, const v1::PredictRequest* request,
                              grpc::ServerWriter<v1::PredictResponse>* writer) {
  return answer([&] {
    const auto dataset = datasets_.find(request->dataset_id());
    if (request->case_errors()) need_target(*dataset);
    if (request->rows().has_tree_masks()) refuse("rows: only evaluate takes a mask for each tree");
    const Selection rows = from_wire(request->rows(), dataset->shape);
    const RequestTrees trees(request->trees(), dataset->names);
    PredictionStream stream(*writer, dataset->shape.precision);
    stream.add(trees.population().problems());
    (request->case_errors() ? case_errors : predict)(
        backend_, {*dataset, rows, trees.population(), run_options(context, request->math())},
        [&](std::size_t tree, std::size_t first_row, std::span<const std::byte> values) {
          stream.add(static_cast<std::uint32_t>(tree), first_row, values);
        });
    stream.flush();
  });
}

grpc::Status Service::Parse(grpc::ServerContext* /*context*/, const v1::ParseRequest* request,
                            v1::ParseResponse* response) {
  return answer([&] {
    const TreeArrays parsed = from_wire(request->trees(), datasets_.find(request->dataset_id())->names);
    to_wire(parsed.view(), *response->mutable_trees());
    to_wire(parsed.problems, *response->mutable_problems());
  });
}

grpc::Status Service::Explain(grpc::ServerContext* /*context*/, const v1::ExplainRequest* request,
                              v1::ExplainResponse* response) {
  return answer([&] {
    const auto dataset = datasets_.find(request->dataset_id());
    const RequestTrees trees(request->trees(), dataset->names);
    response->set_listing(explain(backend_, {*dataset, {.count = dataset->shape.rows}, trees.population()}));
    to_wire(trees.population().problems(), *response->mutable_problems());
  });
}

grpc::Status Service::Drop(grpc::ServerContext* /*context*/, const v1::DropRequest* request,
                           v1::DropResponse* /*response*/) {
  return answer([&] { datasets_.drop(request->dataset_id()); });
}

grpc::Status Service::Info(grpc::ServerContext* /*context*/, const v1::InfoRequest* /*request*/,
                           v1::InfoResponse* response) {
  return answer([&] {
    response->set_version(GPTAPE_VERSION);
    response->set_device(backend_.device());
    response->set_device_description(backend_.description());
    response->set_memory_used(datasets_.bytes());
    response->set_memory_limit(backend_.memory_limit());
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
                                        {"columns", kMaxColumns},
                                        {"rows", kMaxRows},
                                        {"message_bytes", kMaxMessageBytes},
                                        {"fitted_constants", kMaxFittedConstants},
                                        {"fit_iterations", kMaxFitIterations},
                                        {"fit_restarts", kMaxFitRestarts}});
  });
}

}  // namespace gptape::server
