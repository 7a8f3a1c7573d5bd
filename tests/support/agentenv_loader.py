"""agentenv's own loader, as a program: `python -m support.agentenv_loader URL FOLDER [BUCKET]`.

It keeps documents below XDG_STATE_HOME, and files there too or else in the bucket. For each line of its input it
does `put` or `load`, and then prints that line.
"""

import asyncio
import importlib.util
import sys
import types
from pathlib import Path
from unittest.mock import MagicMock

# It imports these for its sandboxes and databases. No load calls them.
UNUSED = ("bson", "click", "cryptography", "mcp", "modal", "pymongo", "python_multipart")


class StandIns:
    def find_spec(self, name, *_):
        return importlib.util.spec_from_loader(name, self, is_package=True) if name.split(".")[0] in UNUSED else None

    def create_module(self, spec):
        return MagicMock(__path__=[])

    def exec_module(self, module):
        pass


def main(url, folder, bucket=None):
    sys.meta_path.append(StandIns())
    from agent_env.artifact import EnvironmentArtifact, FileArtifact, FileArtifactUniverse
    from agent_env.config import set_object_store
    from agent_env.env.env import DeployedEnv
    from agent_env.env.envs.mcp_server import MCPServerEnv
    from agent_env.store.object_store.local.store import LocalFilesystemObjectStore
    from agentenv_protocol import FilePart, client

    class Local(LocalFilesystemObjectStore):
        """Its own cannot sign."""

        def signed_get_url(self, object_url, expires_in=3600):
            return object_url

    if bucket:
        from agent_env.store.object_store.s3_object_store import S3ObjectStore

    store = S3ObjectStore.from_config(bucket=bucket, region="us-east-1") if bucket else Local(grants="off")
    set_object_store(store)
    files = {str(file.relative_to(folder)): file for file in sorted(Path(folder).rglob("*")) if file.is_file()}

    def put():
        if len(files) > 1:
            FileArtifactUniverse.put_bundled("mail", files=files)
        else:
            file = FileArtifact.put("mail-file", description="", file_path=str(*files.values()))
            EnvironmentArtifact.put("mail", environment_name="mail", file_artifact=file)

    async def load():
        card = await client.get_card(url)
        if len(files) > 1:
            return await load_several()
        environment = MCPServerEnv("server", 1, types.SimpleNamespace(), "mail", env_provider_type="elsewhere")
        card_url = url + "/.well-known/agent-env.json"
        environment._deployed = DeployedEnv(
            env_id="server", env_version=1, environment_card=card, environment_card_url=card_url
        )
        await environment.load_environment_artifact(EnvironmentArtifact.get("mail"))

    async def load_several():
        """The released loader takes one file. These are its steps, for each file of its own bundle."""
        parts = []
        for path, file in FileArtifactUniverse.get("mail").get_file_artifacts().items():
            assert store.get_object_metadata_at(file.object_url)
            named = {
                "uri": store.signed_get_url(file.object_url, 1800),
                "mimeType": file.content_type,
                "name": file.filename,
            }
            parts.append(FilePart(file=named, metadata={"urn:agentenv:data-objects/v1": {"path": path}}))
        await client.reset_data(url, timeout=900)
        await client.add_data(url, parts, timeout=900)

    for line in sys.stdin:
        put() if line == "put\n" else asyncio.run(load())
        print(line, end="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
