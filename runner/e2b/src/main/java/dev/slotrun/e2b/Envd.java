package dev.slotrun.e2b;

import dev.slotrun.base.Sha256;
import java.io.IOException;
import java.time.Instant;
import java.util.Base64;
import java.util.Map;

/** What E2B serves on port 49983 of each sandbox. */
final class Envd {
    static final int PORT = 49983;

    private final Rpc rpc = new Rpc();

    static boolean isRpc(Call call) {
        return call.path().startsWith("/process.Process/") || call.path().startsWith("/filesystem.Filesystem/");
    }

    void serve(Call call, Sandbox sandbox) throws IOException {
        if (call.route().equals("GET /health")) {
            requireRunning(sandbox).ask("ping", "", Map.of());
            call.sendEmpty(204);
            return;
        }
        if (call.path().equals("/files") && !call.query("signature").isEmpty()) {
            requireSignature(call, sandbox);
        } else {
            requireToken(call, sandbox);
        }
        switch (call.route()) {
            case "GET /files" -> download(call, sandbox);
            case "POST /files" -> Uploads.receive(withFileQuery(call), sandbox);
            case "GET /envs" ->
                call.sendJson(200, requireRunning(sandbox).record().spec().env());
            case "GET /metrics" -> call.sendJson(200, metrics(requireRunning(sandbox)));
            default -> rpc.serve(call, sandbox);
        }
    }

    private static Call withFileQuery(Call call) {
        call.allowQuery("path", "username", "signature", "signature_expiration");
        return call;
    }

    private static void download(Call call, Sandbox sandbox) throws IOException {
        String path = withFileQuery(call).query("path");
        try (Link link = sandbox.open("read", call.query("username"), Map.of("path", path), 0)) {
            Downloads.send(call, link, path);
        }
    }

    private static Sandbox requireRunning(Sandbox sandbox) {
        if (!sandbox.isRunning()) {
            throw ApiError.gone();
        }
        return sandbox;
    }

    static void requireToken(Call call, Sandbox sandbox) {
        SandboxRecord.Access access = sandbox.record().spec().access();
        String given = call.header("X-Access-Token");
        if ((access.secure() || given != null) && !Wire.sameSecret(access.token(), given)) {
            throw new ApiError("unauthenticated", "X-Access-Token is missing, or is not this sandbox's");
        }
    }

    static boolean isSignedFor(Call call, Sandbox sandbox) {
        String expiry = call.query("signature_expiration");
        String signed = String.join(
                ":",
                call.query("path"),
                call.method().equals("GET") ? "read" : "write",
                call.query("username"),
                sandbox.record().spec().access().token() + (expiry.isEmpty() ? "" : ":" + expiry));
        String expected = "v1_" + Base64.getEncoder().withoutPadding().encodeToString(Sha256.of(signed));
        return Wire.sameSecret(expected, call.query("signature"));
    }

    static ApiError badSignature() {
        return new ApiError("unauthenticated", "invalid signature");
    }

    private static void requireSignature(Call call, Sandbox sandbox) {
        if (!isSignedFor(call, sandbox)) {
            throw badSignature();
        }
        if (call.queryNumber("signature_expiration", Long.MAX_VALUE, 0, Long.MAX_VALUE)
                < Instant.now().getEpochSecond()) {
            throw new ApiError("unauthenticated", "signature is already expired");
        }
    }

    private static Map<String, Object> metrics(Sandbox sandbox) {
        Samples.Sample sample = sandbox.measure();
        E2bSettings.Size size = sandbox.record().spec().size();
        return Wire.object(
                "ts", sample.time() / 1000,
                "cpu_count", size.cpus(),
                "cpu_used_pct", sample.cpuPercent(),
                "mem_total", (long) size.memoryMb() << 20,
                "mem_used", sample.memory(),
                "disk_used", sample.diskUsed(),
                "disk_total", sample.diskTotal());
    }
}
