package dev.slotrun.app.ops;

import dev.slotrun.BaseUse;
import dev.slotrun.Exit;
import dev.slotrun.Monitor;
import dev.slotrun.Outcome;
import dev.slotrun.Outcome.Phase;
import dev.slotrun.Runner;
import dev.slotrun.RunnerException;
import dev.slotrun.base.JsonLog;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.Route;
import dev.slotrun.tenants.Meter;
import dev.slotrun.tenants.Usage;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import java.io.ByteArrayOutputStream;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/** Metrics, usage, and one log line for each command. None holds a command's text, variables, logs or value. */
public final class Telemetry implements Monitor {
    private final PrometheusRegistry registry = new PrometheusRegistry();
    private final Counter commands = Counter.builder()
            .name("slotrun_commands")
            .help("Commands that ran, by engine and by how they ended.")
            .labelNames("engine", "outcome")
            .withoutExemplars()
            .register(registry);
    private final Counter refusals = Counter.builder()
            .name("slotrun_refusals")
            .help("Commands that were refused, failed to start or were lost.")
            .labelNames("reason")
            .withoutExemplars()
            .register(registry);
    private final Counter baseHits = Counter.builder()
            .name("slotrun_base_hits")
            .help("Commands that started from a base that held their imports.")
            .withoutExemplars()
            .register(registry);
    private final Counter baseMisses = Counter.builder()
            .name("slotrun_base_misses")
            .help("Plain calls of Python that did not, by reason.")
            .labelNames("reason")
            .withoutExemplars()
            .register(registry);
    private final Histogram phases = Histogram.builder()
            .name("slotrun_phase_seconds")
            .help("Time in each phase of a command's life.")
            .labelNames("phase")
            .classicOnly()
            .classicUpperBounds(0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 60, 600)
            .withoutExemplars()
            .register(registry);

    private final Usage usage;

    public Telemetry(Usage usage) {
        this.usage = usage;
    }

    /** {@code GET /metrics}. */
    public Route metricsOf(Runner runner) {
        gauge(
                "slotrun_running_commands",
                "Commands that are running.",
                () -> runner.load().running());
        gauge(
                "slotrun_queued_commands",
                "Commands that wait for their turn.",
                () -> runner.load().queued());
        gauge("slotrun_bases", "Bases that are kept.", () -> runner.warmMemory().bases());
        gauge(
                "slotrun_warm_memory_bytes",
                "Memory that the bases take.",
                () -> runner.warmMemory().bytes());
        gauge(
                "slotrun_warm_memory_limit_bytes",
                "The most that they may take.",
                () -> runner.warmMemory().limit());
        PrometheusTextFormatWriter writer = PrometheusTextFormatWriter.create();
        return exchange -> {
            ByteArrayOutputStream text = new ByteArrayOutputStream();
            writer.write(text, registry.scrape());
            exchange.send(200, writer.getContentType(), text.toByteArray());
        };
    }

    @Override
    public void onOutcome(String user, Outcome outcome) {
        String ending = endingOf(outcome);
        commands.labelValues(outcome.engine(), ending).inc();
        Map<String, Object> millis = new LinkedHashMap<>();
        for (Phase phase : Phase.values()) {
            long nanos = outcome.time(phase).toNanos();
            phases.labelValues(label(phase)).observe(nanos / 1e9);
            millis.put(label(phase), Math.round(nanos / 1e3) / 1e3);
        }
        Map<String, Object> line = line(user, ending);
        line.put("engine", outcome.engine());
        BaseUse.Kind base = outcome.base().kind();
        if (base != BaseUse.Kind.NOT_APPLICABLE) {
            (base == BaseUse.Kind.HIT ? baseHits : baseMisses.labelValues(label(base))).inc();
        }
        // Not the detail, which is a step's own text.
        line.put("base", label(base));
        switch (outcome.exit()) {
            case Exit.Code(int code) -> line.put("exit_code", code);
            case Exit.LimitExceeded limit -> line.put("exit_code", limit.code());
            case Exit.TimedOut _, Exit.Cancelled _ -> {}
        }
        outcome.output().ifPresent(value -> line.put("output_bytes", value.size()));
        line.put("log_bytes", outcome.stdout().totalBytes() + outcome.stderr().totalBytes());
        long micros = TimeUnit.MICROSECONDS.convert(outcome.processorTime());
        line.put("cpu_ms", micros / 1e3);
        line.put("ms", millis);
        usage.add(user, Meter.COMMANDS, 1);
        usage.add(user, Meter.CPU_MICROS, micros);
        JsonLog.write(line);
    }

    @Override
    public void onRefusal(String user, RunnerException refusal) {
        refusals.labelValues(label(refusal.reason())).inc();
        Map<String, Object> line = line(user, "refused");
        line.put("reason", label(refusal.reason()));
        JsonLog.write(line);
    }

    /** As a reply shows it. */
    public static Map<String, Object> baseOf(Outcome outcome) {
        BaseUse base = outcome.base();
        Map<String, Object> shown = JsonText.object("used", base.used());
        if (!base.used()) {
            shown.put("reason", label(base.kind()));
        }
        if (!base.detail().isEmpty()) {
            shown.put("detail", base.detail());
        }
        return shown;
    }

    private void gauge(String name, String help, LongSupplier value) {
        GaugeWithCallback.builder()
                .name(name)
                .help(help)
                .callback(gauge -> gauge.call((double) value.getAsLong()))
                .register(registry);
    }

    private static String endingOf(Outcome outcome) {
        return switch (outcome.exit()) {
            case Exit.Code(int code) -> outcome.succeeded() ? "ok" : code == 0 ? "invalid_result" : "failed";
            case Exit.LimitExceeded limit -> "limit_" + label(limit.resource());
            case Exit.TimedOut _ -> "timeout";
            case Exit.Cancelled _ -> "cancelled";
        };
    }

    private static Map<String, Object> line(String user, String outcome) {
        Map<String, Object> line = JsonLog.line("command");
        line.putAll(JsonText.object("user", user, "outcome", outcome));
        return line;
    }

    private static String label(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }
}
