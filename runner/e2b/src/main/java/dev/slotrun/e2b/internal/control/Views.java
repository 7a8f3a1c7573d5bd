package dev.slotrun.e2b.internal.control;

import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.fleet.HeaderRules;
import dev.slotrun.e2b.internal.fleet.Samples;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.SandboxRecord;
import dev.slotrun.e2b.internal.fleet.SandboxRecord.State;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import java.util.Map;

/** A sandbox as the control plane's replies show it. */
record Views(String domain) {
    /** The lowest version for which the clients turn every feature on. */
    static final String ENVD_VERSION = "0.6.4";

    /** At E2B, snapshots and forks have memory and processes too. */
    static void sayFilesOnly(Exchange exchange) {
        exchange.setHeader("Slotrun-Kept", "files only; no memory or processes");
    }

    static String state(SandboxRecord sandbox) {
        return sandbox.state() == State.RUNNING ? "running" : "paused";
    }

    private static Map<String, Object> identity(SandboxRecord sandbox) {
        return JsonText.object(
                "templateID", sandbox.spec().template(),
                "alias", sandbox.spec().alias(),
                "sandboxID", sandbox.id(),
                "clientID", "slotrun",
                "envdVersion", ENVD_VERSION);
    }

    Map<String, Object> connection(SandboxRecord sandbox) {
        Map<String, Object> view = identity(sandbox);
        view.put("envdAccessToken", sandbox.spec().access().token());
        view.put("trafficAccessToken", sandbox.spec().access().trafficToken());
        view.put("domain", domain);
        return view;
    }

    static Map<String, Object> listed(SandboxRecord sandbox) {
        SandboxRecord.Spec spec = sandbox.spec();
        Map<String, Object> view = identity(sandbox);
        view.put("startedAt", Wire.time(sandbox.startedAt()));
        view.put("endAt", Wire.time(sandbox.endAt()));
        view.put("cpuCount", spec.size().cpus());
        view.put("memoryMB", spec.size().memoryMb());
        view.put("diskSizeMB", spec.size().diskMb());
        view.put("metadata", spec.metadata());
        view.put("state", state(sandbox));
        // Later clients need these keys. A paused sandbox is kept until it is killed.
        view.put("pausedRetentionSeconds", Wire.JSON.nullNode());
        view.put("expiresAt", Wire.JSON.nullNode());
        view.put(
                "volumeMounts",
                spec.mounts().stream()
                        .map(one -> Map.of("name", one.name(), "path", one.path()))
                        .toList());
        return view;
    }

    Map<String, Object> detail(SandboxRecord sandbox) {
        SandboxRecord.Spec spec = sandbox.spec();
        Map<String, Object> network = JsonText.object(
                "allowPublicTraffic", spec.access().publicTraffic(),
                "allowOut", sandbox.outbound().allow(),
                "denyOut", sandbox.outbound().deny());
        if (!sandbox.outbound().headers().isEmpty()) {
            network.put("rules", HeaderRules.view(sandbox.outbound()));
        }
        if (!spec.access().hostMask().isEmpty()) {
            network.put("maskRequestHost", spec.access().hostMask());
        }
        Map<String, Object> view = listed(sandbox);
        view.put("envdAccessToken", spec.access().token());
        view.put("domain", domain);
        view.put("allowInternetAccess", sandbox.outbound().internet());
        view.put("network", network);
        view.put(
                "lifecycle",
                Map.of("autoResume", spec.autoResume(), "onTimeout", spec.onTimeout() == null ? "kill" : "pause"));
        return view;
    }

    static Map<String, Object> metric(SandboxRecord sandbox, Samples.Sample sample) {
        return JsonText.object(
                "timestamp", Wire.time(sample.time()),
                "timestampUnix", sample.time() / 1000,
                "cpuCount", sandbox.spec().size().cpus(),
                "cpuUsedPct", sample.cpuPercent(),
                "memUsed", sample.memory(),
                "memTotal", (long) sandbox.spec().size().memoryMb() << 20,
                "memCache", sample.cache(),
                "diskUsed", sample.diskUsed(),
                "diskTotal", sample.diskTotal());
    }

    static Map<String, Object> logEntry(Sandbox.LogLine line) {
        return JsonText.object(
                "timestamp",
                Wire.time(line.time()),
                "level",
                line.level(),
                "message",
                line.message(),
                "fields",
                Map.of());
    }
}
