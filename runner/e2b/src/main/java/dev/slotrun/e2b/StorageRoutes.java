package dev.slotrun.e2b;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.artifacts.Artifact;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.ArtifactStore;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The control plane's routes for snapshots, volumes and artifacts. */
record StorageRoutes(Fleet fleet, Storage storage, ArtifactStore artifacts, int volumeMb) {

    void addTo(ControlPlane routes) {
        routes.add("POST /sandboxes/{id}/snapshots", this::takeSnapshot);
        routes.add(
                "GET /snapshots",
                (call, owner, _) -> listSnapshots(call, owner),
                "sandboxID",
                "name",
                "limit",
                "nextToken");
        routes.add("DELETE /templates/(?!tags$){id}", (call, owner, id) -> {
            storage.deleteSnapshot(owner, id);
            call.sendEmpty(204);
        });
        routes.add("POST /volumes", (call, owner, _) -> createVolume(call, owner));
        routes.add(
                "GET /volumes",
                (call, owner, _) -> call.sendJson(
                        200,
                        storage.volumes(owner).stream()
                                .map(one -> view(one, null))
                                .toList()));
        routes.add("GET /volumes/{id}", (call, owner, id) -> {
            Storage.Volume volume = storage.ownedVolume(owner, id);
            call.sendJson(200, view(volume, volume.token()));
        });
        routes.add("DELETE /volumes/{id}", (call, owner, id) -> {
            storage.deleteVolume(owner, id);
            call.sendEmpty(204);
        });
        routes.add("POST /sandboxes/{id}/artifacts", this::placeArtifact);
    }

    private void takeSnapshot(Call call, String owner, String id) throws IOException {
        Fields body = call.fields();
        String name = body.text("name", "");
        if (body.flag("memory", false)) {
            throw ApiError.invalid("the option memory is not supported by Slotrun; a snapshot holds files only");
        }
        body.refuseOthers();
        call.sendJson(201, view(storage.takeSnapshot(fleet.owned(owner, id), name)));
    }

    private void listSnapshots(Call call, String owner) throws IOException {
        Stream<Storage.Snapshot> found = storage.snapshots(owner).stream()
                .filter(one -> List.of("", one.sandbox()).contains(call.query("sandboxID")))
                .filter(one -> List.of("", one.name(), one.id()).contains(call.query("name")));
        List<Storage.Snapshot> page =
                ControlPlane.page(call, found, one -> ControlPlane.pageKey(one.time(), one.id()), false);
        call.sendJson(200, page.stream().map(StorageRoutes::view).toList());
    }

    private void createVolume(Call call, String owner) throws IOException {
        Fields body = call.fields();
        String name = body.text("name");
        body.refuseOthers();
        Storage.Volume volume = storage.createVolume(owner, name, volumeMb);
        call.sendJson(201, view(volume, volume.token()));
    }

    private void placeArtifact(Call call, String owner, String id) throws IOException {
        Fields body = call.fields();
        String artifactId = body.text("id");
        int version = body.number("version", ArtifactRef.NEWEST, Integer.MAX_VALUE);
        String destination = body.text("destination_path");
        body.refuseOthers();
        Sandbox sandbox = fleet.owned(owner, id);
        try {
            Artifact artifact = artifacts.of(owner).get(new ArtifactRef(artifactId, version));
            JsonNode paths = place(sandbox, artifact.files().values(), destination);
            call.sendJson(
                    201,
                    Wire.object(
                            "id", artifact.ref().id(), "version", artifact.ref().version(), "paths", paths));
        } catch (ArtifactException error) {
            String code = switch (error.reason()) {
                case INVALID -> "invalid_argument";
                case NOT_FOUND -> "not_found";
                default -> "internal";
            };
            throw new ApiError(code, Objects.toString(error.getMessage(), code));
        }
    }

    /** If this fails midway the link closes, and the agent takes back what it wrote. */
    private static JsonNode place(Sandbox sandbox, Collection<ArtifactFile> files, String destination)
            throws IOException {
        List<Map<String, Object>> listed = files.stream()
                .map(file -> Wire.object("path", file.path(), "executable", file.executable()))
                .toList();
        try (Link link = sandbox.open("place", "", Map.of("path", destination, "files", listed), 0)) {
            for (ArtifactFile file : files) {
                try (InputStream content = file.open()) {
                    link.sendData(content);
                }
            }
            return link.receiveJson().path("paths");
        }
    }

    private static Map<String, Object> view(Storage.Snapshot snapshot) {
        return Map.of(
                "snapshotID", snapshot.id(), "names", snapshot.name().isEmpty() ? List.of() : List.of(snapshot.name()));
    }

    private static Map<String, Object> view(Storage.Volume volume, @Nullable String token) {
        return Wire.object("volumeID", volume.id(), "name", volume.name(), "token", token);
    }
}
