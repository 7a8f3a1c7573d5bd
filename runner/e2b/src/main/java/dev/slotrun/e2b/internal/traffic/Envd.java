package dev.slotrun.e2b.internal.traffic;

import dev.slotrun.base.JsonText;
import dev.slotrun.base.Sha256;
import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.fleet.Samples;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.SandboxRecord;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.time.Instant;
import java.util.Base64;
import java.util.Map;

/** What E2B serves on port 49983 of each sandbox. */
public final class Envd {
    public static final int PORT = 49983;

    private Envd() {}

    public static boolean isRpc(Exchange exchange) {
        return exchange.rawPath().startsWith("/process.Process/")
                || exchange.rawPath().startsWith("/filesystem.Filesystem/");
    }

    public static void serve(Exchange exchange, Sandbox sandbox) throws IOException {
        if (exchange.route().equals("GET /health")) {
            requireRunning(sandbox).ask("ping", "", Map.of());
            exchange.sendEmpty(204);
            return;
        }
        if (exchange.rawPath().equals("/files")
                && !exchange.query().text("signature").isEmpty()) {
            requireSignature(exchange, sandbox);
        } else {
            requireToken(exchange, sandbox);
        }
        switch (exchange.route()) {
            case "GET /files" -> download(exchange, sandbox);
            case "POST /files" -> Uploads.receive(withFileQuery(exchange), sandbox);
            case "GET /envs" ->
                Wire.reply(
                        exchange, 200, requireRunning(sandbox).record().spec().env());
            case "GET /metrics" -> Wire.reply(exchange, 200, metrics(requireRunning(sandbox)));
            default -> Rpc.serve(exchange, sandbox);
        }
    }

    private static Exchange withFileQuery(Exchange exchange) {
        exchange.query().allowOnly("path", "username", "signature", "signature_expiration");
        return exchange;
    }

    private static void download(Exchange exchange, Sandbox sandbox) throws IOException {
        String path = withFileQuery(exchange).query().text("path");
        try (Link link = sandbox.open("read", exchange.query().text("username"), Map.of("path", path), 0)) {
            Downloads.send(exchange, link, path);
        }
    }

    private static Sandbox requireRunning(Sandbox sandbox) {
        if (!sandbox.isRunning()) {
            throw Refusals.gone();
        }
        return sandbox;
    }

    static void requireToken(Exchange exchange, Sandbox sandbox) {
        SandboxRecord.Access access = sandbox.record().spec().access();
        String given = exchange.header("X-Access-Token").orElse(null);
        if ((access.secure() || given != null) && !Wire.sameSecret(access.token(), given)) {
            throw Refusals.of("unauthenticated", "X-Access-Token is missing, or is not this sandbox's");
        }
    }

    public static boolean isSignedFor(Exchange exchange, Sandbox sandbox) {
        String expiry = exchange.query().text("signature_expiration");
        String signed = String.join(
                ":",
                exchange.query().text("path"),
                exchange.method().equals("GET") ? "read" : "write",
                exchange.query().text("username"),
                sandbox.record().spec().access().token() + (expiry.isEmpty() ? "" : ":" + expiry));
        String expected = "v1_" + Base64.getEncoder().withoutPadding().encodeToString(Sha256.of(signed));
        return Wire.sameSecret(expected, exchange.query().text("signature"));
    }

    public static HttpError badSignature() {
        return Refusals.of("unauthenticated", "invalid signature");
    }

    private static void requireSignature(Exchange exchange, Sandbox sandbox) {
        if (!isSignedFor(exchange, sandbox)) {
            throw badSignature();
        }
        if (exchange.query().number("signature_expiration", Long.MAX_VALUE, 0, Long.MAX_VALUE)
                < Instant.now().getEpochSecond()) {
            throw Refusals.of("unauthenticated", "signature is already expired");
        }
    }

    private static Map<String, Object> metrics(Sandbox sandbox) {
        Samples.Sample sample = sandbox.measure();
        E2bSettings.Size size = sandbox.record().spec().size();
        return JsonText.object(
                "ts", sample.time() / 1000,
                "cpu_count", size.cpus(),
                "cpu_used_pct", sample.cpuPercent(),
                "mem_total", (long) size.memoryMb() << 20,
                "mem_used", sample.memory(),
                "disk_used", sample.diskUsed(),
                "disk_total", sample.diskTotal());
    }
}
