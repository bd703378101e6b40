-- Records the rest of optim, and nn.Jacobian. Run it in this folder: th record_searches.lua
require 'nn'
require 'optim'
torch.manualSeed(1)
local function copy(value) return torch.deserialize(torch.serialize(value)) end

local A, b = torch.randn(7, 3), torch.randn(7)
local problems = {}
function problems.valley(x) -- Rosenbrock's
   local head, tail = x:narrow(1, 1, 2), x:narrow(1, 2, 2)
   local gap, gradient = tail - torch.pow(head, 2), torch.zeros(3)
   gradient:narrow(1, 1, 2):add(torch.cmul(gap, head) * -400 + (head - 1) * 2)
   gradient:narrow(1, 2, 2):add(gap * 200)
   return 100 * gap:dot(gap) + (head - 1):pow(2):sum(), gradient
end
function problems.bowl(x)
   local residual = A * x - b
   return torch.cosh(residual):log():sum(), A:t() * torch.tanh(residual)
end
local starts = {valley = torch.Tensor{-1.2, 1, 0.3}, bowl = torch.Tensor{9, -14, 6}}

-- Each run is two calls. It keeps every point that was evaluated, so that line searches are followed too.
local cases = {
   ['asgd default'] = {},
   ['asgd options'] = {eta0 = 1e-3, lambda = 0.5, alpha = 0.6, t0 = -2},
   ['rprop default'] = {niter = 8},
   ['rprop options'] = {niter = 12, stepsize = 0.5, etaplus = 2, etaminus = 0.1, stepsizemax = 3, stepsizemin = 0.02},
   ['lbfgs default'] = {maxIter = 3},
   ['lbfgs short'] = {maxIter = 9, nCorrection = 3, learningRate = 0.1},
   ['lbfgs wolfe'] = {maxIter = 12, lineSearch = 'lswolfe'},
   ['lbfgs strict'] = {maxIter = 5, maxEval = 40, lineSearch = 'lswolfe', lineSearchOptions = {c1 = 0.01, c2 = 0.05}},
   ['lbfgs hurried'] = {maxIter = 4, maxEval = 40, lineSearch = 'lswolfe', lineSearchOptions = {c2 = 0.01, maxIter = 2}},
   ['lbfgs tolerant'] = {maxIter = 30, lineSearch = 'lswolfe', tolFun = 1, tolX = 0.01},
   ['cg default'] = {maxEval = 14},
   ['cg fractional'] = {maxIter = 9},
   ['cg options'] = {maxEval = 20, maxIter = 8, rho = 0.03, sig = 0.1, int = 0.2, ext = 2, ratio = 3},
   ['cmaes default'] = {sigma = 0.5, maxEval = 60, verb_disp = 0},
   ['cmaes options'] = {sigma = 0.01, popsize = 10, ftarget = 1e3, min_iterations = 6, verb_disp = 0},
   ['de options'] = {scaleFactor = 0.6, crossoverRate = 0.7, maxFEs = 42, popsize = 7, minRegion = -2, maxRegion = 3},
   ['de default'] = {scaleFactor = 0.4, crossoverRate = 0.2, maxFEs = 60},
}
local runs = {}
for case, config in pairs(cases) do
   for problem, objective in pairs(problems) do
      -- A model's feval gives the same gradient tensor each time, which changes the course of lswolfe.
      for _, reused in ipairs(config.lineSearch and {false, true} or {true}) do
         local run = {method = case:match '%a+', problem = problem, reused = reused, config = config, calls = {}}
         local x, state, buffer = starts[problem]:clone(), copy(config), torch.zeros(3)
         for call = 1, (run.method == 'cmaes' or run.method == 'de') and 1 or 2 do
            local visited, before = {}, {x = x:clone(), state = copy(state)}
            local function feval(point)
               table.insert(visited, point:totable())
               local loss, gradient = objective(point)
               return loss, reused and buffer:copy(gradient) or gradient
            end
            torch.manualSeed(5)
            state.lineSearch = config.lineSearch and optim.lswolfe
            local results = copy{optim[run.method](feval, x, state)}
            state.lineSearch = config.lineSearch
            before.state.dir_bufs, before.state.stp_bufs, before.state.ro, before.state.al = nil
            for _, name in ipairs{'old_dirs', 'old_stps'} do
               for i, vector in ipairs(before.state[name] or {}) do before.state[name][i] = vector:clone() end
            end
            run.calls[call] = {before = before, visited = torch.Tensor(visited), results = results}
         end
         runs[case .. ' ' .. problem .. (reused and '' or ' fresh')] = run
      end
   end
end

local fista = {}
for i, params in ipairs{{maxiter = 8}, {doFistaUpdate = true, errthres = 1e-3}, {doFistaUpdate = true, maxline = 2, Lstep = 1.2, L = 1, maxiter = 6}} do
   local function shrink(x, L) x:copy(torch.abs(x):add(-0.3 / L):cmax(0):cmul(torch.sign(x))) end
   fista[i] = {params = copy(params)}
   fista[i].solution, fista[i].history = optim.FistaLS(problems.bowl, function(x) return 0.3 * x:norm(1) end, shrink, torch.ones(3), params)
end

local interpolations = {}
for i = 1, 12 do
   local arguments = i % 2 == 0 and {torch.randn(2 + i % 3, 3), -1, 2} or {torch.randn(i == 1 and 3 or 2, 3)}
   interpolations[i] = {arguments = copy(arguments), results = {optim.polyinterp(unpack(arguments))}}
end

local confusion = {scores = torch.randn(30, 4), targets = torch.Tensor(30):random(0, 3)}
for name, classes in pairs{named = {'cat', 'dog', 'fox', 'owl'}, counted = 4} do
   local matrix = optim.ConfusionMatrix(classes)
   matrix:batchAdd(confusion.scores, confusion.targets)
   matrix:add(2, 3)
   matrix:add(confusion.scores[1], 1)
   matrix:add(confusion.scores[2], torch.Tensor{0, 1, 0, 0})
   confusion[name] = {text = tostring(matrix), rates = copy{matrix:farFrr()}, matrix = matrix}
end

local path = os.tmpname()
local logger = optim.Logger(path):setNames{'epoch', 'loss', 'note'}
logger:add{1, -0.000123456, 'first'}
logger:add{20, 1234567.8, 'second'}
local log = io.open(path):read '*a'
os.remove(path)

local model = nn.Sequential():add(nn.Linear(3, 2)):add(nn.Tanh())
local input, layer = torch.randn(2, 3), model:get(1)
model:zeroGradParameters()
local jacobian = {model = model:clone(), input = input}
jacobian.forward = nn.Jacobian.forward(model, input)
jacobian.backward = nn.Jacobian.backward(model, input, layer.weight, layer.gradWeight)
jacobian.forwardUpdate = nn.Jacobian.forwardUpdate(model, input, layer.bias)
jacobian.backwardUpdate = nn.Jacobian.backwardUpdate(model, input, layer.weight)

torch.save('searches.t7', {
   A = A, b = b, runs = runs, fista = fista, interpolations = interpolations, confusion = confusion, log = log,
   checkgrad = {optim.checkgrad(problems.valley, starts.valley, 0.01)}, jacobian = jacobian,
})
