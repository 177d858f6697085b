#include "agent/stacks/stack_depot.h"

#include <map>
#include <random>
#include <string>
#include <thread>

#include "agent_fixture.h"

namespace whofreed::agent::stacks {
namespace {

using StackDepot = AgentTest;

RecordHash compute_hash(std::string_view text, RecordKind kind = RecordKind::kString) {
  return RecordHash(kind).add_bytes(to_address(text.data()), text.size());
}

depot::RecordHandle insert_text(const std::string& text, uint32_t payload,
                                RecordKind kind = RecordKind::kString) {
  return depot::insert_record<char>(compute_hash(text, kind), text.size(), payload, [&](char& record) {
    std::copy_n(text.c_str(), text.size() + 1, &record);
  });
}

// A small alphabet makes the short strings recur.
std::string generate_text(std::mt19937_64& generator, std::string text) {
  for (size_t length = generator() % 40; length > 0; --length)
    text += static_cast<char>('a' + (generator() % 2));
  return text;
}

TEST_F(StackDepot, RandomInsertionsMatchModelAcrossIndexGrowth) {
  std::mt19937_64 generator(1);
  std::map<std::string, depot::RecordHandle> model;
  const size_t initial_capacity = depot::index_capacity;
  for (uint32_t payload = 0; depot::index_capacity == initial_capacity || payload < 20'000; ++payload) {
    const std::string text = generate_text(generator, "model");
    ASSERT_EQ(depot::find_record(compute_hash(text)).id != 0, model.contains(text));
    const depot::RecordHandle handle = insert_text(text, payload);
    const depot::RecordHandle expected = model.try_emplace(text, handle.id, payload).first->second;
    ASSERT_TRUE(handle.id != 0 && handle.id == expected.id && handle.payload == expected.payload);
  }
  for (const auto& [text, expected] : model) {
    const depot::RecordHandle handle = depot::find_record(compute_hash(text));
    ASSERT_TRUE(handle.id == expected.id && handle.payload == expected.payload);
    ASSERT_EQ(&depot::get_record<char>(handle.id), text);
  }
}

TEST_F(StackDepot, ConcurrentInsertionsOfOneRecordGetOneId) {
  std::array<std::vector<protocol::DepotId>, 4> ids_by_thread;
  {
    std::vector<std::jthread> threads;
    threads.reserve(ids_by_thread.size());
    for (std::vector<protocol::DepotId>& ids : ids_by_thread) {
      threads.emplace_back([&] {
        for (int i = 0; i < 20'000; ++i) {
          const std::string text = "concurrent" + std::to_string(i);
          const protocol::DepotId existing_id = depot::find_record(compute_hash(text)).id;
          ids.push_back(existing_id != 0 ? existing_id : insert_text(text, 0).id);
          ASSERT_EQ(&depot::get_record<char>(ids.back()), text);
        }
      });
    }
  }
  for (const std::vector<protocol::DepotId>& ids : ids_by_thread) EXPECT_TRUE(ids == ids_by_thread[0]);
}

TEST_F(StackDepot, KeepsRecordsOfDifferentKindsApart) {
  EXPECT_NE(insert_text("kind", 0, RecordKind::kString).id, insert_text("kind", 0, RecordKind::kCode).id);
}

TEST_F(StackDepot, ReturnsIdZeroAndPayloadForRecordThatExceedsCapacity) {
  const depot::RecordHandle handle = depot::insert_record<char>(
      compute_hash("oversized"), protocol::AddressMap::kDepotBytes, 7, [](char&) { FAIL(); });
  EXPECT_TRUE(handle.id == 0 && handle.payload == 7);
  EXPECT_NE(insert_text("after oversized", 0).id, 0);
}

}  // namespace
}  // namespace whofreed::agent::stacks
