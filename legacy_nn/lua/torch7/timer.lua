-- torch.Timer, tic and toc.
local host = ...
local Timer = torch.class('torch.Timer')

function torch.tic() return (host.clocks()) end
function torch.toc(start) return torch.tic() - start end

local function now()
   local real, user, sys = host.clocks()
   return {real = real, user = user, sys = sys}
end

function Timer:__init()
   self.running = true
   self:reset()
end

function Timer:reset()
   self.started, self.before = now(), {real = 0, user = 0, sys = 0}
   return self
end

function Timer:time()
   local times = now()
   for clock, value in pairs(times) do
      times[clock] = self.before[clock] + (self.running and value - self.started[clock] or 0)
   end
   return times
end

function Timer:stop()
   self.before, self.running = self:time(), false
   return self
end

function Timer:resume()
   if not self.running then self.started, self.running = now(), true end
   return self
end

function Timer:__tostring__()
   return 'torch.Timer [status: ' .. (self.running and 'running' or 'stopped') .. ']'
end
