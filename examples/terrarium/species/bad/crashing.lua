-- It reads a field that is not there, and is removed.
diet = "herbivore"

function think(me)
  return "eat", me.lunch.x, me.lunch.y
end
