package dev.slotrun.e2b.internal.fleet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.RunnerException;
import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.egress.Egress;
import dev.slotrun.http.HttpError;
import dev.slotrun.spi.LauncherLine;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** The launcher's side of sandboxes: their processes, disks and images. They are named by id, never by path. */
public final class Machines {
    public static final String TEMPLATE_PREFIX = "template-";
    private static final int MAX_PROCESSES = 1024;

    private final LauncherLine launcher;

    public Machines(LauncherLine launcher) {
        this.launcher = launcher;
    }

    /** Claims the sandbox folder, filters its sandboxes anew, and builds the templates that are not in the cache. */
    public void prepare(String service, boolean interpreter, Egress egress, Consumer<String> progress) {
        Map<String, Object> ranges = ClosedRanges.toMessage(egress);
        ask(
                JsonText.object("op", "prepare", "service", service, "interpreter", interpreter, "ranges", ranges),
                progress);
    }

    /** What exists. Unless it waits, a sandbox that another request is changing has the state {@code busy}. */
    public JsonNode survey(boolean wait) {
        return ask(JsonText.object("op", "survey", "wait", wait), _ -> {});
    }

    /** One sandbox's state ({@code running}, {@code frozen}, {@code stopped} or {@code missing}) and usage. */
    JsonNode inspect(String id) {
        return ask("survey", id, "wait", true).path("sandboxes").path(id);
    }

    /** The disk's {@code free} and {@code total} bytes, and those of {@code sandboxes} and {@code volumes} by id. */
    JsonNode space() {
        return ask(JsonText.object("op", "space"), _ -> {});
    }

    long bytesOfSnapshots(List<String> ids) {
        return ask(JsonText.object("op", "measure_snapshots", "images", ids), _ -> {})
                .path("bytes")
                .asLong();
    }

    /** The names of an image's layers, which change with its files. A template that is built on demand is built first. */
    public List<String> layersOf(String image, Consumer<String> progress) {
        JsonNode found = ask(JsonText.object("op", "find_image", "id", image), progress);
        return found.path("layers").valueStream().map(JsonNode::asText).toList();
    }

    public void removeImage(String image) {
        ask("remove_snapshot", image, "image", image);
    }

    void create(SandboxRecord sandbox) {
        boot("create", sandbox);
    }

    /** Starts new processes on the files of a stopped one. */
    void start(SandboxRecord sandbox) {
        boot("start", sandbox);
    }

    private void boot(String operation, SandboxRecord sandbox) {
        SandboxRecord.Spec spec = sandbox.spec();
        E2bSettings.Size size = spec.size();
        Map<String, String> mounts = new HashMap<>();
        spec.mounts().forEach(mount -> mounts.put(mount.path(), mount.volumeId()));
        Map<String, Object> limits = JsonText.object(
                "memory_mb",
                size.memoryMb(),
                "processes",
                MAX_PROCESSES,
                "cpu_percent",
                size.cpus() * 100,
                "tmp_mb",
                size.memoryMb() / 2);
        ask(
                operation,
                sandbox.id(),
                "image",
                spec.image(),
                "disk_mb",
                size.diskMb(),
                "limits",
                limits,
                "mounts",
                mounts,
                "rules",
                sandbox.outbound().rules());
    }

    JsonNode ask(String operation, String id, Object... details) {
        Map<String, Object> request = JsonText.object(details);
        request.putAll(Map.of("op", operation, "id", id));
        return ask(request, _ -> {});
    }

    private JsonNode ask(Map<String, Object> request, Consumer<String> progress) {
        try (Link link = open(request, _ -> {})) {
            while (true) {
                JsonNode reply = link.receiveJson();
                if (!reply.path("event").asText().equals("progress")) {
                    return reply;
                }
                progress.accept(reply.path("message").asText());
            }
        } catch (HttpError error) {
            throw error.getMessage().equals(Refusals.gone().getMessage())
                    ? Refusals.of("unavailable", "the launcher ended before it answered; try again")
                    : error;
        }
    }

    /** Connects to a sandbox's agent, or with {@code attach_volume} to a volume's, and sends it one request. */
    public Link attach(String how, String id, Map<String, Object> request, Consumer<Link> onClose) {
        Link link = open(Map.of("op", how, "id", id), onClose);
        try {
            request.put("version", 1);
            return link.send(request);
        } catch (HttpError error) {
            link.close();
            throw error;
        }
    }

    private Link open(Map<String, Object> request, Consumer<Link> onClose) {
        try {
            return new Link(launcher.request("sandbox", request), onClose);
        } catch (IOException | RunnerException error) {
            throw Refusals.of("unavailable", "the launcher does not answer: " + error.getMessage());
        }
    }
}
