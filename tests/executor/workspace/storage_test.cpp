// What one server cannot show from outside: two nodes on one store, and a change with no event.
#include <fcntl.h>
#include <sys/mman.h>

#include "executor/workspace/reclaim.h"
#include "executor/workspace/warm_pool.h"
#include "tests/support/database.h"

namespace sandgate::workspace {
namespace {

using test::error_of;
using test::must;

struct Cluster {
  test::TempFolder folder;
  test::ManualClock clock;
  SecretKey key = SecretKey::random();
  std::unique_ptr<Database> database = test::open_test_database(folder);
  std::unique_ptr<BlobStore> blobs = must(open_blob_folder(folder / "packs"));
};

ByteSource bytes(std::string_view text) {
  return [text](const ByteSink& sink) { return sink(text); };
}

Status put(Writer& writer, const std::string& path, std::string_view text) {
  TRY_OK(writer.load());
  NewPack pack(writer.workspace());
  TRY(const Content content, pack.add(bytes(text)));
  TRY_OK(pack.finish());
  return writer.commit({.changes = {{path, Entry{.content = content}}}}, &pack);
}

struct Server {
  Server(Cluster& cluster, const std::string& name)
      : storage(*cluster.database, cluster.clock, *cluster.blobs, {.store = {.node = name}}),
        workspace(std::make_shared<StoredWorkspace>(storage, "user", "ws", cluster.key)) {
    must(storage.store.create(
        {.id = "ws", .user_id = "user", .name_hash = "hash", .sealed_name = "name"}));
  }

  [[nodiscard]] Result<std::unique_ptr<Writer>> lock() const { return workspace->lock(0, {}); }

  Content find(const std::string& path) {
    must(workspace->catch_up(must(storage.store.find("user", "hash"))->version));
    return workspace->view([&](const Manifest& now) { return now.entries().at(path).content; });
  }

  [[nodiscard]] Result<std::string> read(const Content& content) const {
    std::string text;
    const auto append = [&](std::string_view piece) -> Status {
      text += piece;
      return {};
    };
    TRY_OK(workspace->reader(PackReader::Fetch::kExact).read(content, append));
    return text;
  }

  Storage storage;
  std::shared_ptr<StoredWorkspace> workspace;
};

struct TwoServers : Cluster {
  Server a{*this, "a"};
  Server b{*this, "b"};
  StoreOptions defaults;
};

TEST_CASE_METHOD(TwoServers, "nodes take turns and see each other's commits") {
  for (int round = 0; round < 80; ++round) {
    Server& writing = round % 3 == 0 ? a : b;
    Server& other = round % 3 == 0 ? b : a;
    const std::string name = std::to_string(round);
    must(put(*must(writing.lock()), name, name));
    REQUIRE(must(other.read(other.find(name))) == name);
  }
  CHECK(a.workspace->usage().entries == 80);
  CHECK(must(a.storage.store.history_after("ws", 0)).records.size() < 20);
}

TEST_CASE_METHOD(TwoServers, "a lease lasts while it is renewed, and a lost one cannot commit") {
  auto stale = must(a.lock());
  clock.advance(defaults.lease - 1);
  must(a.storage.renew_claims());
  clock.advance(defaults.lease - 1);
  CHECK(error_of(b.lock()).reason == "workspace_busy");

  clock.advance(1);
  const auto fresh = must(b.lock());
  CHECK(error_of(put(*stale, "f", "from a")).reason == "workspace_lease_lost");
  stale.reset();
  CHECK(error_of(a.lock()).reason == "workspace_busy");
  must(put(*fresh, "f", "from b"));
  CHECK(must(a.read(a.find("f"))) == "from b");
}

TEST_CASE_METHOD(TwoServers, "a commit on an old version is refused") {
  const Lease lease = *must(a.storage.store.acquire("ws"));
  const Commit commit{.base_version = 0, .sealed_record = "record", .is_whole = true};
  must(a.storage.store.commit(lease, commit));
  CHECK(error_of(a.storage.store.commit(lease, commit)).code == Code::kConflict);
}

TEST_CASE_METHOD(TwoServers, "a replaced pack waits for its readers, and then goes") {
  must(put(*must(a.lock()), "f", "old"));
  const Content old = b.find("f");
  must(put(*must(a.lock()), "f", "new"));
  clock.advance(defaults.reclaim_after - 1);
  must(delete_dead_packs(a.storage));
  CHECK(must(b.read(old)) == "old");
  clock.advance(1);
  must(delete_dead_packs(a.storage));
  CHECK(error_of(b.read(old)).code == Code::kCorrupt);
  CHECK(must(b.read(b.find("f"))) == "new");
}

TEST_CASE_METHOD(TwoServers, "a pack that another node reclaimed cannot be committed") {
  NewPack pack(*a.workspace);
  const Content content = must(pack.add(bytes("late")));
  must(pack.finish());
  clock.advance(defaults.lease + defaults.reclaim_after);
  must(delete_dead_packs(b.storage));
  const Status late =
      must(a.lock())->commit({.changes = {{"f", Entry{.content = content}}}}, &pack);
  CHECK(error_of(late).code == Code::kConflict);
}

class FolderVolume final : public executor::Volume {
 public:
  [[nodiscard]] int descriptor() const override { return top_.get(); }
  Status hand_over(int /*parent*/, const char* /*name*/) const override { return {}; }
  [[nodiscard]] bool is_lost() const override { return false; }

 private:
  test::TempFolder folder_;
  Fd top_{open(folder_.path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
};

class FolderVolumes final : public executor::VolumeSource {
 public:
  Result<std::unique_ptr<executor::Volume>> create_volume(std::int64_t /*bytes*/,
                                                          std::int64_t /*inodes*/) override {
    return std::make_unique<FolderVolume>();
  }
};

TEST_CASE_METHOD(TwoServers, "eviction saves a change that no event told of") {
  must(put(*must(a.lock()), "f", "old"));
  FolderVolumes volumes;
  WarmPool pool(volumes, a.storage.options);
  auto checkout = must(pool.check_out(must(a.lock()), "account", {}));
  const Fd file(openat(checkout->volume().descriptor(), "f", O_RDWR | O_CLOEXEC));
  void* mapping = mmap(nullptr, 3, PROT_WRITE, MAP_SHARED, file.get(), 0);
  REQUIRE(mapping != MAP_FAILED);
  *static_cast<char*>(mapping) = 'O';
  munmap(mapping, 3);
  REQUIRE(must(checkout->save("packages", {})).written.empty());
  checkout.reset();

  pool.trim(0);
  CHECK(must(b.read(b.find("f"))) == "Old");
  CHECK(b.workspace->package_lock() == "packages");
}

}  // namespace
}  // namespace sandgate::workspace
