package dev.slotrun.e2b.internal.control;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.artifacts.Artifact;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.ArtifactStore;
import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.e2b.internal.templates.Catalog;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import dev.slotrun.http.Query;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** The control plane's routes for snapshots, volumes and artifacts. */
record StorageRoutes(Fleet fleet, Storage storage, Catalog catalog, ArtifactStore artifacts, int volumeMb) {

    void addTo(ControlPlane routes) {
        routes.add("POST", "/sandboxes/{id}/snapshots", this::takeSnapshot);
        routes.show("/snapshots", this::listSnapshots, "sandboxID", "name", "limit", "nextToken");
        routes.add("POST", "/volumes", this::createVolume);
        routes.show(
                "/volumes",
                exchange -> storage.volumes(exchange.user()).stream()
                        .map(one -> Map.of("volumeID", one.id(), "name", one.name()))
                        .toList());
        routes.show(
                "/volumes/{id}", exchange -> view(storage.ownedVolume(exchange.user(), exchange.pathParameter("id"))));
        routes.add("DELETE", "/volumes/{id}", exchange -> {
            storage.deleteVolume(exchange.user(), exchange.pathParameter("id"));
            exchange.sendEmpty(204);
        });
        routes.add("POST", "/sandboxes/{id}/artifacts", this::placeArtifact);
    }

    private void takeSnapshot(Exchange exchange) throws IOException {
        Fields body = Wire.fields(exchange);
        String name = body.text("name", "");
        if (body.flag("memory", false)) {
            throw Refusals.invalid("the option memory is not supported by Slotrun; a snapshot holds files only");
        }
        body.refuseOthers();
        if (catalog.find(exchange.user(), name).isPresent()) {
            throw Refusals.of("conflict", "a template has the name " + name + "; delete it, or choose another name");
        }
        Views.sayFilesOnly(exchange);
        Wire.reply(exchange, 201, view(storage.takeSnapshot(ControlPlane.sandboxOf(exchange, fleet), name)));
    }

    private Object listSnapshots(Exchange exchange) {
        Query query = exchange.query();
        Stream<Storage.Snapshot> found = storage.snapshots(exchange.user()).stream()
                .filter(one -> List.of("", one.sandbox()).contains(query.text("sandboxID")))
                .filter(one -> List.of("", one.name(), one.id()).contains(query.text("name")));
        List<Storage.Snapshot> page =
                ControlPlane.page(exchange, found, one -> ControlPlane.pageKey(one.time(), one.id()), false);
        return page.stream().map(StorageRoutes::view).toList();
    }

    private void createVolume(Exchange exchange) throws IOException {
        Fields body = Wire.fields(exchange);
        String name = body.requiredText("name");
        body.refuseOthers();
        Storage.Volume volume = storage.createVolume(exchange.user(), name, volumeMb);
        Wire.reply(exchange, 201, view(volume));
    }

    private void placeArtifact(Exchange exchange) throws IOException {
        Fields body = Wire.fields(exchange);
        String artifactId = body.requiredText("id");
        int version = body.wholeNumber("version", ArtifactRef.NEWEST, Integer.MAX_VALUE);
        String destination = body.requiredText("destination_path");
        body.refuseOthers();
        Sandbox sandbox = ControlPlane.sandboxOf(exchange, fleet);
        try {
            Artifact artifact = artifacts.of(exchange.user()).get(new ArtifactRef(artifactId, version));
            JsonNode paths = place(sandbox, artifact.files().values(), destination);
            ArtifactRef ref = artifact.ref();
            Wire.reply(exchange, 201, JsonText.object("id", ref.id(), "version", ref.version(), "paths", paths));
        } catch (ArtifactException error) {
            String code = switch (error.reason()) {
                case INVALID -> "invalid_argument";
                case NOT_FOUND -> "not_found";
                default -> "internal";
            };
            throw Refusals.of(code, Objects.toString(error.getMessage(), code));
        }
    }

    /** If this fails midway the link closes, and the agent takes back what it wrote. */
    private static JsonNode place(Sandbox sandbox, Collection<ArtifactFile> files, String destination)
            throws IOException {
        List<Map<String, Object>> listed = files.stream()
                .map(file -> JsonText.object("path", file.path(), "executable", file.executable()))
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
                "snapshotID",
                snapshot.id(),
                "names",
                snapshot.name().isEmpty() ? List.of() : List.of(snapshot.name()),
                "memory",
                false);
    }

    private static Map<String, Object> view(Storage.Volume volume) {
        return Map.of("volumeID", volume.id(), "name", volume.name(), "token", volume.token());
    }
}
