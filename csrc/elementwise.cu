// The element-wise formulas for which PyTorch needs several passes, or one that is slower than a copy.
#include "elementwise.h"

#include <unordered_map>

#include "map.cuh"

namespace legacy_nn {
namespace {

// x: inputs, s: scalars, y: outputs, each in the order of the Python function of the same name.
#define APPLY           \
  template <typename W> \
  static __device__ __forceinline__ void apply(const W* x, const W* s, W* y)

struct Add : Formula<2> {
  APPLY { y[0] = x[0] + x[1]; }
};
struct Copy : Formula<1> {
  APPLY { y[0] = x[0]; }
};
struct Product : Formula<2> {
  APPLY { y[0] = x[0] * x[1]; }
};
struct WeightedSum : Formula<2, 2> {
  APPLY { y[0] = s[0] * x[0] + s[1] * x[1]; }
};
struct Exp : Formula<1, 1> {
  APPLY { y[0] = exp(x[0] + s[0]); }
};
struct Log : Formula<1, 1> {
  APPLY { y[0] = log(x[0] + s[0]); }
};
struct Sqrt : Formula<1, 1> {
  APPLY { y[0] = sqrt(x[0] + s[0]); }
};
struct SqrtD : Formula<1, 1> {
  APPLY { y[0] = W(0.5) * rsqrt(x[0] + s[0]); }
};
struct Inverse : Formula<1, 2> {
  APPLY { y[0] = s[1] / (x[0] + s[0]); }
};
struct InverseD : Formula<1, 1> {
  APPLY { y[0] = -(1 / ((x[0] + s[0]) * (x[0] + s[0]))); }
};
struct Relu : Formula<1> {
  APPLY { y[0] = x[0] > 0 ? x[0] : 0; }
};
struct ReluD : Formula<1> {
  APPLY { y[0] = x[0] > 0; }
};
struct Prelu : Formula<2> {
  APPLY { y[0] = x[0] > 0 ? x[0] : x[1] * x[0]; }
};
struct PreluD : Formula<2, 0, 2> {
  APPLY { y[0] = x[0] > 0 ? 1 : x[1], y[1] = x[0] > 0 ? 0 : x[0]; }
};

// s(x) (1 - s(x)) for the logistic function s, in a form that neither overflows nor cancels.
template <typename W>
__device__ __forceinline__ W logistic_slope(W x) {
  const W small = exp(-fabs(x));
  return small * (1 / ((1 + small) * (1 + small)));
}
struct SigmoidD : Formula<1> {
  APPLY { y[0] = logistic_slope(x[0]); }
};
struct TanhD : Formula<1> {
  APPLY { y[0] = 4 * logistic_slope(2 * x[0]); }
};
struct CrossEntropy : Formula<2, 1> {
  APPLY { y[0] = -log(x[0] + s[0]) * x[1]; }
};
struct Dropout : Formula<1, 2, 2, true> {
  APPLY { y[1] = x[1] >= s[0] ? s[1] : 0, y[0] = x[0] * y[1]; }
};
struct AdamStep : Formula<2, 2> {
  APPLY { y[0] = s[0] * x[0] / (sqrt(x[1]) + s[1]); }
};
struct AdamUpdate : Formula<3, 4, 3> {
  APPLY {
    y[0] = x[0] + s[0] * (x[2] - x[0]);
    y[1] = x[1] + s[1] * (x[2] * x[2] - x[1]);
    AdamStep::apply(y, s + 2, y + 2);
  }
};

template <typename F>
void run(const Launch& on, const std::vector<Matrix>& matrices, const std::vector<double>& scalars, Pointer seed) {
  if (matrices.size() != F::kOutputs + F::kInputs || scalars.size() != F::kScalars || bool(seed) != F::kRandom)
    throw std::logic_error("the operands do not fit the formula");
  Operands<F> operands{{}, {}, seed.as<const uint64_t>()};
  std::copy(matrices.begin(), matrices.end(), operands.matrices);
  std::copy(scalars.begin(), scalars.end(), operands.scalars);
  map(on, operands);
}

}  // namespace

void add_bias(const Launch& on, Matrix output, Vector bias) {
  const Matrix repeated{{bias.address}, {output.size[0], output.size[1]}, {bias.stride[0], 0}};
  map(on, Operands<Add>{{output, output, repeated}});
}

void elementwise(const Launch& on, std::string_view name, const std::vector<Matrix>& matrices,
                 const std::vector<double>& scalars, Pointer seed) {
  static const std::unordered_map<std::string_view, decltype(&run<Copy>)> formulas = {
      {"adam_step", run<AdamStep>},
      {"adam_update", run<AdamUpdate>},
      {"cross_entropy", run<CrossEntropy>},
      {"dropout", run<Dropout>},
      {"exp", run<Exp>},
      {"identity", run<Copy>},
      {"inverse", run<Inverse>},
      {"inverse_d", run<InverseD>},
      {"log", run<Log>},
      {"prelu", run<Prelu>},
      {"prelu_d", run<PreluD>},
      {"product", run<Product>},
      {"relu", run<Relu>},
      {"relu_d", run<ReluD>},
      {"sigmoid_d", run<SigmoidD>},
      {"sqrt", run<Sqrt>},
      {"sqrt_d", run<SqrtD>},
      {"tanh_d", run<TanhD>},
      {"weighted_sum", run<WeightedSum>},
  };
  formulas.at(name)(on, matrices, scalars, seed);
}

}  // namespace legacy_nn
