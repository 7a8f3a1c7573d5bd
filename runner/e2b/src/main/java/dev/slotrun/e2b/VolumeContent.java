package dev.slotrun.e2b;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/** {@code /volumecontent}: a volume's files, for whoever has its token. */
final class VolumeContent {
    static final Pattern PATH = Pattern.compile("/volumecontent/([^/]+)/([^/]+)");
    private static final Map<String, Integer> LARGEST = Map.of("uid", 65535, "gid", 65535, "mode", 07777);
    /** Each request is a process of root's, outside every sandbox's limits. */
    private static final int REQUESTS_AN_OWNER = 16;

    private static final int WAIT_SECONDS = 30;

    private final Machines machines;
    private final Storage storage;
    private final Space space;
    private final Map<String, Semaphore> turns = new ConcurrentHashMap<>();

    VolumeContent(Machines machines, Storage storage, Space space) {
        this.machines = machines;
        this.storage = storage;
        this.space = space;
    }

    void serve(Call call, String id, String resource) throws IOException {
        String given = call.header("Authorization", "");
        String owner = storage.volume(id)
                .filter(volume -> Wire.sameSecret("Bearer " + volume.token(), given))
                .orElseThrow(() ->
                        new ApiError("unauthenticated", "the token is not this volume's, or the volume was deleted"))
                .owner();
        call.chargeTo(owner);
        Semaphore turn = turns.computeIfAbsent(owner, _ -> new Semaphore(REQUESTS_AN_OWNER, true));
        try {
            if (!turn.tryAcquire(WAIT_SECONDS, TimeUnit.SECONDS)) {
                throw new ApiError(
                        "resource_exhausted",
                        "this owner's volumes are serving " + REQUESTS_AN_OWNER + " requests already; try again");
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException();
        }
        try {
            answer(call, owner, id, resource);
        } finally {
            turn.release();
        }
    }

    private void answer(Call call, String owner, String id, String resource) throws IOException {
        if (call.query("path").isEmpty()) {
            throw ApiError.invalid("path is missing");
        }
        Map<String, Object> request = Wire.object("path", call.query("path"));
        switch (call.method() + " " + resource) {
            case "GET path" -> call.sendJson(200, ask(id, "stat", only(call, request)));
            case "PATCH path" -> call.sendJson(200, ask(id, "change", withBody(call, only(call, request))));
            case "DELETE path" -> {
                ask(id, "remove", only(call, request));
                call.sendEmpty(204);
            }
            case "GET dir" -> {
                call.allowQuery("path", "depth");
                request.put("depth", call.queryNumber("depth", 1, 1, 512));
                call.sendJson(200, ask(id, "list", request).path("entries"));
            }
            case "POST dir" -> {
                space.requireRoom(owner, 0);
                call.sendJson(201, ask(id, "make_dir", withOwner(call, request)));
            }
            case "GET file" -> {
                try (Link link = open(id, "read", only(call, request))) {
                    Downloads.send(call, link, call.query("path"));
                }
            }
            case "PUT file" -> write(call, owner, id, withOwner(call, request));
            default -> throw ApiError.unsupported(call.route());
        }
    }

    private void write(Call call, String owner, String id, Map<String, Object> request) throws IOException {
        space.requireRoom(owner, Math.max(0, call.request.getLength()));
        try (Link link = open(id, "write", request)) {
            link.sendData(space.watch(owner, call.decodedBody()));
            call.sendJson(201, link.receiveJson());
        }
    }

    private static Map<String, Object> only(Call call, Map<String, Object> request) {
        call.allowQuery("path");
        return request;
    }

    private static Map<String, Object> withOwner(Call call, Map<String, Object> request) {
        call.allowQuery("path", "uid", "gid", "mode", "force");
        LARGEST.forEach((name, most) -> {
            if (!call.query(name).isEmpty()) {
                request.put(name, call.queryNumber(name, 0, 0, most));
            }
        });
        request.put("force", Boolean.parseBoolean(call.query("force")));
        return request;
    }

    private static Map<String, Object> withBody(Call call, Map<String, Object> request) throws IOException {
        Fields body = call.fields();
        LARGEST.forEach((name, most) -> {
            if (body.has(name)) {
                request.put(name, body.number(name, 0, most));
            }
        });
        body.refuseOthers();
        return request;
    }

    private Link open(String id, String operation, Map<String, Object> request) {
        return machines.attach("attach_volume", id, Wire.object("op", operation, "request", request), _ -> {});
    }

    private JsonNode ask(String id, String operation, Map<String, Object> request) {
        try (Link link = open(id, operation, request)) {
            return link.receiveJson();
        }
    }
}
