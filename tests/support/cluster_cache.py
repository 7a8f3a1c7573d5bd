"""Records the start-up cache for commands with a store, as docs/scaling.md tells operators to."""

from . import ROOT
from .cluster import S3, Cluster, Temporal
from .relay_api import new_relay
from .relays import script

CACHE = ROOT / "build/slotrun/lib/cluster/cluster.aot"

if __name__ == "__main__":
    draft = CACHE.with_suffix(".draft")
    with Temporal() as temporal, S3() as s3, Cluster(temporal.start().address, s3.start().new_url(), s3.env) as cluster:
        service = cluster.serve(env={"SLOTRUN_TRAINING_OUTPUT": str(draft)})
        relay = new_relay(service, script("only", "set_output(1)"))
        relay.ok("POST", f"/runs/{relay.start()}/stop")
        service.process.terminate()
        service.process.wait(600)
    draft.chmod(0o644)
    draft.rename(CACHE)
