#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "core/data/dataset_builder.hpp"

namespace gptape::server {

// An id grants the use of its dataset, so logs and listings show only this much of it.
inline std::string short_id(const std::string& id) { return id.substr(0, 8); }

// The resident datasets, by id. A request holds its own reference, so dropping never disturbs one. When the device's
// memory runs short, those that no request holds are evicted, the least recently used first.
// All members may be called from any thread.
class DatasetStore {
 public:
  struct Receipt {
    std::string id;
    std::uint64_t residency;  // Differs each time that the data comes in anew.
  };

  struct Totals {
    std::size_t datasets = 0;
    std::size_t bytes = 0;
    std::size_t evictions = 0;
  };

  DatasetStore(Backend& backend, std::size_t most_datasets);
  ~DatasetStore() { backend_.memory().set_evictor({}); }

  // Equal data is kept once, until it has been dropped as often as it was added.
  Receipt add(DatasetBuilder builder);
  // A residency of 0 stands for the present one.
  void drop(const Receipt& receipt);
  [[nodiscard]] std::shared_ptr<const Dataset> find(const std::string& id);

  [[nodiscard]] std::vector<std::pair<std::string, Shape>> list() const;
  [[nodiscard]] Totals totals() const;

 private:
  struct Entry {
    Receipt receipt;
    std::shared_ptr<const Dataset> dataset;
    std::size_t uploads = 0;
  };
  using Entries = std::list<Entry>;

  bool evict(std::size_t bytes);

  // These need the lock. Freeing waits for the GPU, so entries are moved to a list that ends unlocked.
  Entry* touch(const std::string& id);
  void remove(Entries::iterator entry, Entries& removed);
  void remove_idle(std::size_t bytes, Entries& removed);

  Backend& backend_;
  std::size_t most_datasets_;
  mutable std::mutex mutex_;
  Entries entries_;  // The least recently used comes first.
  std::map<std::string, Entries::iterator> by_id_;
  Totals totals_;
  std::uint64_t last_residency_ = std::uint64_t{std::random_device()()} << 31U;  // Unlike an earlier process's.
};

}  // namespace gptape::server
