-- A herbivore that keeps its heading while it looks for food.
diet = "herbivore"

-- Every animal has its own Lua state, so this is its own memory.
local heading = { x = 2, y = 0 }

-- README.md lists what me holds, and what think may return.
function think(me)
  if me.threat and math.max(math.abs(me.threat.x), math.abs(me.threat.y)) <= 3 then
    return "move", -2 * me.threat.x, -2 * me.threat.y
  elseif me.energy >= 70 and me.kin < 14 then
    return "breed"
  elseif me.food then
    return "eat", me.food.x, me.food.y
  end
  if me.random % 4 == 0 then
    heading = { x = -heading.y, y = heading.x }
  end
  return "move", heading.x, heading.y
end
