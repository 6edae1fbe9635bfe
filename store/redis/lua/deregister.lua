-- Removes registrations.

for _, run in ipairs(args.Runs) do deregister(run.Name, run.ID, args.InDoubt) end
return {}
