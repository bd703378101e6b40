-- `threads`, without threads: a job runs when it is added, and its callback when Torch7 would have run it.
-- Each worker has globals, loaded packages, a default tensor type and a random stream of its own.
local host = ...

local Threads = {}
Threads.__index = Threads
local shares_tensors = false

local function copied(t)
   local copy = {}
   for key, value in next, t do copy[key] = value end
   return copy
end

-- Puts `contents` into `t`, and gives what it held.
local function exchanged(t, contents)
   local before, rawset = copied(t), rawset
   for key in next, before do
      if contents[key] == nil then rawset(t, key, nil) end
   end
   for key, value in next, contents do rawset(t, key, value) end
   return before
end

local function switch(worker)
   local tensor_type = torch.getdefaulttensortype()
   torch.setdefaulttensortype(worker.tensor_type)
   worker.tensor_type, worker.generator = tensor_type, host.exchange_generator(worker.generator)
   worker.loaded = exchanged(package.loaded, worker.loaded)
   worker.globals = exchanged(_G, worker.globals)
end

-- A worker may reuse its buffers, so unless tensors are shared the main thread gets copies.
local function sent(value)
   if torch.isTensor(value) then return shares_tensors and value.new(value) or value:clone() end
   if type(value) ~= 'table' or getmetatable(value) then return value end
   local copy = {}
   for key, item in pairs(value) do copy[key] = sent(item) end
   return copy
end

local function run(worker, job, ...)
   switch(worker)
   local results = table.pack(pcall(job, ...))
   switch(worker)
   if not results[1] then error(('[thread %d callback] %s'):format(worker.id, results[2]), 0) end
   return sent(table.pack(unpack(results, 2, results.n)))
end

local function new(_, count, ...)
   local pool, first_results = setmetatable({N = count, workers = {}, finished = {}, turn = 0}, Threads), {}
   for id = 1, count do
      pool.workers[id] = {
         id = id, globals = copied(_G), loaded = copied(package.loaded),
         tensor_type = 'torch.DoubleTensor', generator = torch.Generator(),
      }
      pool.workers[id].globals.__threadid = id
      for _, initialise in ipairs{...} do first_results[id] = run(pool.workers[id], initialise, id) end
   end
   return pool, first_results
end

function Threads.serialization(name) shares_tensors = name == 'threads.sharedserialize' end
function Threads:hasjob() return #self.finished > 0 end
function Threads.haserror() return false end

-- Torch7's queue held one job for each worker, besides the one that each was doing.
function Threads:acceptsjob() return #self.finished < 2 * self.N end

function Threads:specific(on)
   if on == nil then return self.is_specific end
   self:synchronize()
   self.is_specific = on
end

function Threads:addjob(...)
   self.turn = self.is_specific and ... or self.turn % self.N + 1
   local worker = self.workers[self.turn]
   local function add(job, callback, ...)
      while not self:acceptsjob() do self:dojob() end
      table.insert(self.finished, {callback = callback, results = run(worker, job, ...)})
   end
   add(select(self.is_specific and 2 or 1, ...))
end

function Threads:dojob()
   local job = table.remove(self.finished, 1)
   if job and job.callback then job.callback(unpack(job.results, 1, job.results.n)) end
end

function Threads:synchronize()
   while self:hasjob() do self:dojob() end
end
Threads.terminate = Threads.synchronize

local function lock()
   local function do_nothing() end
   return {lock = do_nothing, unlock = do_nothing, free = do_nothing, id = function() return 0 end}
end

setmetatable(Threads, {__call = new})
package.loaded['threads.sharedserialize'], package.loaded['threads.serialize'] = {}, {}
local threads = {Threads = Threads, Mutex = lock, safe = function(f) return f end}
return setmetatable(threads, {__call = new, __index = Threads})
