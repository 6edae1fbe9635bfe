-- Releases leases, and says whether all were still the caller's.

return {release(args.Lease, args.InDoubt)}
