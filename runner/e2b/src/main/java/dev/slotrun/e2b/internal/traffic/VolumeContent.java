package dev.slotrun.e2b.internal.traffic;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.fleet.Machines;
import dev.slotrun.e2b.internal.fleet.Space;
import dev.slotrun.e2b.internal.fleet.Storage;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/** {@code /volumecontent}: a volume's files, for whoever has its token. */
public final class VolumeContent {
    public static final Pattern PATH = Pattern.compile("/volumecontent/([^/]+)/([^/]+)");
    private static final Map<String, Integer> LARGEST = Map.of("uid", 65535, "gid", 65535, "mode", 07777);
    /** Each request is a process of root's, outside every sandbox's limits. */
    private static final int REQUESTS_AN_OWNER = 16;

    private static final int WAIT_SECONDS = 30;

    private final Machines machines;
    private final Storage storage;
    private final Space space;
    private final Map<String, Semaphore> turns = new ConcurrentHashMap<>();

    public VolumeContent(Machines machines, Storage storage, Space space) {
        this.machines = machines;
        this.storage = storage;
        this.space = space;
    }

    public void serve(Exchange exchange, String id, String resource) throws IOException {
        String given = exchange.header("Authorization", "");
        String owner = storage.volume(id)
                .filter(volume -> Wire.sameSecret("Bearer " + volume.token(), given))
                .orElseThrow(() ->
                        Refusals.of("unauthenticated", "the token is not this volume's, or the volume was deleted"))
                .owner();
        exchange.actAs(owner);
        Semaphore turn = turns.computeIfAbsent(owner, _ -> new Semaphore(REQUESTS_AN_OWNER, true));
        try {
            if (!turn.tryAcquire(WAIT_SECONDS, TimeUnit.SECONDS)) {
                throw Refusals.of(
                        "resource_exhausted",
                        "this owner's volumes are serving " + REQUESTS_AN_OWNER + " requests already; try again");
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException();
        }
        try {
            answer(exchange, owner, id, resource);
        } finally {
            turn.release();
        }
    }

    private void answer(Exchange exchange, String owner, String id, String resource) throws IOException {
        if (exchange.query().text("path").isEmpty()) {
            throw Refusals.invalid("path is missing");
        }
        Map<String, Object> request = JsonText.object("path", exchange.query().text("path"));
        switch (exchange.method() + " " + resource) {
            case "GET path" -> Wire.reply(exchange, 200, ask(id, "stat", only(exchange, request)));
            case "PATCH path" ->
                Wire.reply(exchange, 200, ask(id, "change", withBody(exchange, only(exchange, request))));
            case "DELETE path" -> {
                ask(id, "remove", only(exchange, request));
                exchange.sendEmpty(204);
            }
            case "GET dir" -> {
                exchange.query().allowOnly("path", "depth");
                request.put("depth", exchange.query().number("depth", 1, 1, 512));
                Wire.reply(exchange, 200, ask(id, "list", request).path("entries"));
            }
            case "POST dir" -> {
                space.requireRoom(owner, 0);
                Wire.reply(exchange, 201, ask(id, "make_dir", withOwner(exchange, request)));
            }
            case "GET file" -> {
                try (Link link = open(id, "read", only(exchange, request))) {
                    Downloads.send(exchange, link, exchange.query().text("path"));
                }
            }
            case "PUT file" -> write(exchange, owner, id, withOwner(exchange, request));
            default -> throw Refusals.unsupported(exchange.route());
        }
    }

    private void write(Exchange exchange, String owner, String id, Map<String, Object> request) throws IOException {
        space.requireRoom(owner, Math.max(0, exchange.bodyLength()));
        try (Link link = open(id, "write", request)) {
            link.sendData(space.watch(owner, exchange.bodyStream()));
            Wire.reply(exchange, 201, link.receiveJson());
        }
    }

    private static Map<String, Object> only(Exchange exchange, Map<String, Object> request) {
        exchange.query().allowOnly("path");
        return request;
    }

    private static Map<String, Object> withOwner(Exchange exchange, Map<String, Object> request) {
        exchange.query().allowOnly("path", "uid", "gid", "mode", "force");
        LARGEST.forEach((name, most) -> {
            if (!exchange.query().text(name).isEmpty()) {
                request.put(name, exchange.query().number(name, 0, 0, most));
            }
        });
        request.put("force", Boolean.parseBoolean(exchange.query().text("force")));
        return request;
    }

    private static Map<String, Object> withBody(Exchange exchange, Map<String, Object> request) throws IOException {
        Fields body = Wire.fields(exchange);
        LARGEST.forEach((name, most) -> {
            if (body.has(name)) {
                request.put(name, body.wholeNumber(name, 0, most));
            }
        });
        body.refuseOthers();
        return request;
    }

    private Link open(String id, String operation, Map<String, Object> request) {
        return machines.attach("attach_volume", id, JsonText.object("op", operation, "request", request), _ -> {});
    }

    private JsonNode ask(String id, String operation, Map<String, Object> request) {
        try (Link link = open(id, operation, request)) {
            return link.receiveJson();
        }
    }
}
