// What libc++ would offer, had its compiled part been built.
#pragma once

#include <pthread.h>

#include <vector>

#include "lanes.hpp"

namespace hipsmith {

// A mutex and its condition variable.
class Monitor {
 public:
  void lock() { pthread_mutex_lock(&mutex_); }
  void unlock() { pthread_mutex_unlock(&mutex_); }
  void wait() { pthread_cond_wait(&changed_, &mutex_); }
  void notify() { pthread_cond_broadcast(&changed_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
  pthread_cond_t changed_ = PTHREAD_COND_INITIALIZER;
};

// Calls `work()` on this thread and on as many others as make `count`, if they can be had.
template <class Work>
void on_threads(u32 count, Work work) {
  const auto start = [](void* each) -> void* { return (*static_cast<Work*>(each))(), nullptr; };
  std::vector<pthread_t> others;
  for (pthread_t id; others.size() + 1 < count && !pthread_create(&id, nullptr, start, &work);) {
    others.push_back(id);
  }
  work();
  for (pthread_t id : others) pthread_join(id, nullptr);
}

}  // namespace hipsmith
