// A user's C++ program. Fork and join are inline, so they reach the library's thread-local data.
#include <cstdio>
#include <weft/weft.h>

namespace {

struct Fibonacci {
    int n;
    long result;
};

int compute(void *arg) {
    auto &self = *static_cast<Fibonacci *>(arg);
    if (self.n < 2) {
        self.result = self.n;
        return 0;
    }
    Fibonacci left{self.n - 1, 0}, right{self.n - 2, 0};
    weft_job job;
    weft_fork(&job, compute, &right);
    int left_code = compute(&left);
    int right_code = weft_join(&job);
    self.result = left.result + right.result;
    return left_code != 0 ? left_code : right_code;
}

} // namespace

int main() {
    Fibonacci root{30, 0};
    if (weft_run(nullptr, compute, &root) != 0)
        return 1;
    std::printf("%ld\n", root.result);
}
