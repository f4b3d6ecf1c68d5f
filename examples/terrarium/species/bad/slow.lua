-- It takes far more than its quantum, runs into debt, and loses turns.
diet = "herbivore"

function think(me)
  local sum = 0
  for i = 1, 300000 do
    sum = sum + i % 7
  end
  return "rest"
end
