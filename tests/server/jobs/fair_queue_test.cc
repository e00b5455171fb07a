#include "server/jobs/fair_queue.h"

#include <gtest/gtest.h>

#include <cctype>
#include <string>
#include <string_view>

namespace opkiln {
namespace {

// An item is a letter, and each letter is a client. Capitals wait, and the others warm up.
Origin OriginOf(char item) {
  return {std::isupper(item) != 0 ? Priority::kWaiting : Priority::kWarmUp, std::string(1, item)};
}

FairQueue<char> QueueOf(std::string_view items) {
  FairQueue<char> queue;
  for (const char item : items) queue.Push(OriginOf(item), item);
  return queue;
}

std::string Drained(FairQueue<char> queue) {
  std::string items;
  while (queue.size() > 0) items += queue.Pop().value();
  EXPECT_FALSE(queue.Pop());
  return items;
}

TEST(FairQueueTest, UrgentItemsComeFirstAndClientsTakeTurns) {
  EXPECT_EQ(Drained(QueueOf("aaabAAAABBC")), "ABCABAAabaa");
}

TEST(FairQueueTest, DisplacesOnlyALowerPriorityOrALargerShare) {
  const auto displaced = [](std::string_view items, char newcomer) {
    return QueueOf(items).DisplaceFor(OriginOf(newcomer)).value_or('-');
  };
  EXPECT_EQ(displaced("AAAabb", 'A'), 'b');
  EXPECT_EQ(displaced("AAAB", 'B'), 'A');
  EXPECT_EQ(displaced("AAB", 'B'), '-');
  EXPECT_EQ(displaced("AAAB", 'A'), '-');
  EXPECT_EQ(displaced("ABC", 'D'), '-');
  EXPECT_EQ(displaced("AAA", 'a'), '-');
  EXPECT_EQ(displaced("AAAbb", 'a'), 'b');
  EXPECT_EQ(displaced("", 'A'), '-');
}

TEST(FairQueueTest, ExtractsFromAnyPlace) {
  FairQueue<char> queue = QueueOf("AABabCb");
  EXPECT_EQ(queue.ExtractIf([](char item) { return item == 'A' || item == 'b'; }).size(), 4);
  EXPECT_EQ(queue.SizeAt(Priority::kWarmUp), 1);
  queue.Push(OriginOf('A'), 'A');
  EXPECT_EQ(Drained(std::move(queue)), "BCAa");
}

}  // namespace
}  // namespace opkiln
