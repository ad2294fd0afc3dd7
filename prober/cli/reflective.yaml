# The room of `prober demo`, with the sensitivity of the simulated microphone.
character: reflective
microphone: {dbfs_at_94_db_spl: -18}
