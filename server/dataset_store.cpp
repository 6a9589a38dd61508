#include "server/dataset_store.hpp"

#include <spdlog/spdlog.h>

namespace gptape::server {
namespace {

[[noreturn]] void not_found() {
  throw Error(Error::Kind::kNotFound, "the server has no such dataset; upload it again");
}

}  // namespace

DatasetStore::DatasetStore(Backend& backend, std::size_t most_datasets)
    : backend_(backend), most_datasets_(most_datasets) {
  backend.memory().set_evictor([this](std::size_t bytes) { return evict(bytes); });
}

DatasetStore::Receipt DatasetStore::add(DatasetBuilder builder) {
  const std::string id = builder.seal();
  const auto count_upload = [](Entry& entry) { return ++entry.uploads, entry.receipt; };
  {
    const std::scoped_lock lock(mutex_);
    if (Entry* entry = touch(id)) return count_upload(*entry);
  }

  // The copy to the device runs unlocked. If an equal upload overtakes it, that one's copy is kept.
  const auto dataset = std::make_shared<const Dataset>(std::move(builder).build(backend_));
  spdlog::debug("dataset {}: {} rows x {} columns", short_id(id), dataset->shape.rows, dataset->shape.features);
  Entries removed;
  const std::scoped_lock lock(mutex_);
  if (Entry* entry = touch(id)) return count_upload(*entry);
  if (totals_.datasets >= most_datasets_) remove_idle(1, removed);
  by_id_[id] = entries_.insert(entries_.end(), {{id, ++last_residency_}, dataset});
  ++totals_.datasets;
  totals_.bytes += dataset->shape.bytes();
  return count_upload(entries_.back());
}

void DatasetStore::drop(const Receipt& receipt) {
  Entries removed;
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(receipt.id);
  if (found == by_id_.end()) not_found();
  Entry& entry = *found->second;
  if (receipt.residency != 0 && receipt.residency != entry.receipt.residency) not_found();
  if (--entry.uploads == 0) remove(found->second, removed);
}

std::shared_ptr<const Dataset> DatasetStore::find(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const Entry* entry = touch(id);
  if (entry == nullptr) not_found();
  return entry->dataset;
}

std::vector<std::pair<std::string, Shape>> DatasetStore::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<std::string, Shape>> listing;
  listing.reserve(entries_.size());
  for (const Entry& entry : entries_) listing.emplace_back(short_id(entry.receipt.id), entry.dataset->shape);
  return listing;
}

DatasetStore::Totals DatasetStore::totals() const {
  const std::scoped_lock lock(mutex_);
  return totals_;
}

bool DatasetStore::evict(std::size_t bytes) {
  Entries removed;
  {
    const std::scoped_lock lock(mutex_);
    remove_idle(bytes, removed);
  }
  for (const Entry& entry : removed) spdlog::debug("dataset {}: evicted", short_id(entry.receipt.id));
  return !removed.empty();
}

DatasetStore::Entry* DatasetStore::touch(const std::string& id) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return nullptr;
  entries_.splice(entries_.end(), entries_, found->second);
  return &*found->second;
}

void DatasetStore::remove(Entries::iterator entry, Entries& removed) {
  --totals_.datasets;
  totals_.bytes -= entry->dataset->shape.bytes();
  by_id_.erase(entry->receipt.id);
  removed.splice(removed.end(), entries_, entry);
}

// Removes none unless that frees enough, so that a hopeless request costs the others nothing.
void DatasetStore::remove_idle(std::size_t bytes, Entries& removed) {
  std::vector<Entries::iterator> idle;
  std::size_t freed = 0;
  for (auto entry = entries_.begin(); entry != entries_.end() && freed < bytes; ++entry) {
    if (entry->dataset.use_count() > 1) continue;
    idle.push_back(entry);
    freed += entry->dataset->shape.bytes();
  }
  if (freed < bytes) return;
  for (const auto entry : idle) remove(entry, removed);
  totals_.evictions += idle.size();
}

}  // namespace gptape::server
