-- Records Torch7's optimisers and training loops: `th record.lua OUTDIR examples/digits`.
require 'nn'
require 'optim'
torch.manualSeed(1)
local folder, digits = arg[1], arg[2]

local function copy(value) return torch.deserialize(torch.serialize(value)) end
local function save(name, value) torch.save(folder .. '/' .. name .. '.t7', value) end

do -- Each optimiser on sum(log(cosh(A x - b))). The last column of A is zero, so one gradient is always zero.
   local A, b, start = torch.randn(7, 5), torch.randn(7), torch.randn(5)
   A:select(2, 5):zero()
   local function feval(x)
      local residual = A * x - b
      return torch.cosh(residual):log():sum(), A:t() * torch.tanh(residual)
   end
   local rates, decays = torch.rand(5) * 2, torch.rand(5) / 10
   local cases = {
      sgd = {
         default = {},
         momentum = {learningRate = 0.1, learningRateDecay = 0.05, weightDecay = 0.01, momentum = 0.9},
         nesterov = {learningRate = 0.02, momentum = 0.8, dampening = 0, nesterov = true},
         individual = {learningRate = 0.05, learningRates = rates, weightDecays = decays, momentum = 0.5, dampening = 0.2},
         both_decays = {learningRate = 0.05, weightDecay = 0.1, weightDecays = decays},
      },
      nag = {
         default = {},
         options = {learningRate = 0.02, learningRateDecay = 0.1, weightDecay = 0.05, momentum = 0.6, learningRates = rates},
      },
      adam = {
         default = {},
         options = {learningRate = 0.1, learningRateDecay = 0.1, beta1 = 0.5, beta2 = 0.9, epsilon = 0.01, weightDecay = 0.05},
         zero_beta = {learningRate = 0.05, beta1 = 0},
      },
      adamax = {default = {}, options = {learningRate = 0.1, beta1 = 0.5, beta2 = 0.8, epsilon = 0.01, weightDecay = 0.05}},
      adagrad = {default = {}, options = {learningRate = 0.2, learningRateDecay = 0.1, weightDecay = 0.05}},
      adadelta = {default = {}, options = {rho = 0.5, eps = 0.01, weightDecay = 0.05}},
      rmsprop = {default = {}, options = {learningRate = 0.05, alpha = 0.8, epsilon = 0.01, weightDecay = 0.05, initialMean = 1}},
   }
   local runs = {}
   for method, configs in pairs(cases) do
      for name, config in pairs(configs) do
         local run = {method = method, config = copy(config), points = torch.zeros(12, 5), losses = {}}
         local x, state = start:clone(), copy(config)
         for step = 1, 12 do
            run.losses[step] = select(2, optim[method](feval, x, state))[1]
            run.points[step] = x
            if step == 6 then run.halfway = copy(state) end
         end
         run.final = state
         runs[method .. '.' .. name] = run
      end
   end
   save('optimisers', {A = A, b = b, start = start, runs = runs})
end

-- The usual loop. It gives the loss of each batch, and the flat weights at the end.
local function train(model, criterion, batches, method, state)
   local weights, gradients = model:getParameters()
   local losses = {}
   for i, batch in ipairs(batches) do
      local function feval()
         gradients:zero()
         local loss = criterion:forward(model:forward(batch[1]), batch[2])
         model:backward(batch[1], criterion:backward(model.output, batch[2]))
         return loss, gradients
      end
      losses[i] = select(2, optim[method](feval, weights, state))[1]
   end
   return losses, weights:clone()
end

do -- The example model, on batches of its test images. Dropout's draws are not PyTorch's, so it is off.
   local data = torch.load(digits .. '/digits.test.t7')
   local images, batches = data.images:double(), {}
   for i = 1, 8 do batches[i] = {images:narrow(1, 25 * i - 24, 25), data.labels:narrow(1, 25 * i - 24, 25)} end
   local function example()
      local model = torch.load(digits .. '/digits.t7').model:double()
      model:training()
      model:findModules('nn.Dropout')[1]:setp(0)
      return model
   end

   local model, run = example(), {config = {learningRate = 0.2, momentum = 0.9, weightDecay = 1e-3}}
   run.losses, run.weights = train(model, nn.ClassNLLCriterion(), batches, 'sgd', copy(run.config))
   model:evaluate()
   run.output = model:forward(batches[1][1]):clone()
   save('digits', run)

   -- A new head learns whether a digit is odd.
   model, run = example(), {config = {learningRate = 0.01}, head = nn.Linear(256, 2)}
   run.head:zeroGradParameters()
   model:remove()
   model:remove()
   model:add(run.head:clone())
   for _, batch in ipairs(batches) do batch[2] = (batch[2] - 1) % 2 + 1 end
   run.losses = train(model, nn.CrossEntropyCriterion(), batches, 'adam', copy(run.config))
   run.output = model:forward(batches[1][1]):clone()
   save('new-head', run)
end

do -- A siamese pair with shared weights, checkpointed halfway.
   local tower = nn.Sequential():add(nn.Linear(4, 5)):add(nn.Tanh()):add(nn.Linear(5, 3))
   tower:zeroGradParameters()
   local model = nn.ParallelTable():add(tower):add(tower:clone('weight', 'bias', 'gradWeight', 'gradBias'))
   local run = {tower = tower:clone(), first = {}, second = {}, config = {learningRate = 0.05}}
   for i = 1, 4 do
      run.first[i] = {{torch.randn(6, 4), torch.randn(6, 4)}, torch.randn(6):sign()}
      run.second[i] = {{torch.randn(6, 4), torch.randn(6, 4)}, torch.randn(6):sign()}
   end
   local criterion, state = nn.CosineEmbeddingCriterion(), copy(run.config)
   run.firstLosses = train(model, criterion, run.first, 'rmsprop', state)
   run.checkpoint = copy{model = model, criterion = criterion, optimState = state}
   run.secondLosses, run.weights = train(model, criterion, run.second, 'rmsprop', state)
   save('siamese', run)
end

do -- StochasticGradient on XOR.
   local model = nn.Sequential():add(nn.Linear(2, 4)):add(nn.Tanh()):add(nn.Linear(4, 2)):add(nn.LogSoftMax())
   model:zeroGradParameters()
   local run = {model = model:clone(), examples = {}, errors = {}}
   for i = 1, 10 do
      local x = torch.randn(2)
      run.examples[i] = {x, x[1] * x[2] > 0 and 1 or 2}
   end
   local trainer = nn.StochasticGradient(model, nn.ClassNLLCriterion())
   trainer.learningRate, trainer.learningRateDecay, trainer.maxIteration, trainer.shuffleIndices = 0.2, 0.1, 5, false
   trainer.hookIteration = function(_, iteration, error) run.errors[iteration] = error end
   trainer:train(setmetatable({size = function() return 10 end}, {__index = run.examples}))
   run.weights = model:getParameters()
   save('stochastic-gradient', run)
end
