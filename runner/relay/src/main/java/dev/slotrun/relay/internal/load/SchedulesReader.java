package dev.slotrun.relay.internal.load;

import dev.slotrun.Json;
import dev.slotrun.base.UserId;
import dev.slotrun.relay.spi.Cron;
import dev.slotrun.relay.spi.Schedule;
import dev.slotrun.relay.spi.Webhook;
import java.time.DateTimeException;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads the entries of {@code schedules} that start runs with no caller: cron entries and webhooks. */
final class SchedulesReader {
    private static final Pattern ID = Pattern.compile("[A-Za-z0-9][\\w-]{0,63}");
    private static final int MOST = 100;
    /** In AgentWorks these choose what runs, and with which input. */
    private static final List<String> STEERING =
            List.of("step_id", "route_selections", "payload_mappings", "allowed_variables");

    final List<Schedule> schedules = new ArrayList<>();
    final List<Webhook> webhooks = new ArrayList<>();
    /** Each entry with what its runs have for a function. */
    final List<Map.Entry<String, Element>> entries = new ArrayList<>();

    private final Set<String> ids = new HashSet<>();

    /** For an enabled entry that is no function. */
    void read(Element entry) {
        String type = entry.allow("description").get("schedule_type").text();
        boolean isCron = type.equals("cron")
                || (type.isEmpty() && entry.get("cron_expression").isPresent());
        if (!isCron && !(type.equals("webhook") && entry.get("kind").text().isEmpty())) {
            entry.warn(
                    "Slotrun never starts a run for this entry",
                    "use a function, \"schedule_type\": \"cron\" or \"webhook\"");
            return;
        }
        String id = id(entry);
        String name = entry.get("name").text();
        String runAs = runAs(entry.get("run_as"));
        refuseSteering(entry);
        if (isCron) {
            cron(entry).ifPresent(cron -> {
                schedules.add(new Schedule(id, name, runAs, cron, payload(entry.get("trigger_payload"))));
                entries.add(Map.entry(schedules.getLast().function(), entry));
            });
        } else {
            webhooks.add(
                    new Webhook(id, name, runAs, proof(entry.allow("timezone").get("webhook"))));
            entries.add(Map.entry(webhooks.getLast().function(), entry));
        }
    }

    private String id(Element entry) {
        Element field = entry.get("id");
        String id = field.requiredText("give the entry an id, such as \"nightly\"");
        if (!id.isEmpty() && !ID.matcher(id).matches()) {
            field.report("'%s' cannot be an id".formatted(id), "use up to 64 letters, digits, '_' and '-'");
        } else if (!id.isEmpty() && !ids.add(id)) {
            field.report("the id '%s' is used twice".formatted(id), "give each entry its own");
        } else if (ids.size() == MOST + 1) {
            field.report("a Relay has at most %d schedules and webhooks".formatted(MOST), "remove some");
        }
        return id;
    }

    private static @Nullable String runAs(Element field) {
        if (field.isPresent() && !UserId.isValid(field.text())) {
            field.report("this is no user id", "use " + UserId.FORM);
        }
        return field.isPresent() ? field.text() : null;
    }

    private static Optional<Cron> cron(Element entry) {
        Element timezone = entry.get("timezone");
        ZoneId zone = ZoneId.of("UTC");
        try {
            zone = timezone.text().isBlank() ? zone : ZoneId.of(timezone.text().strip());
        } catch (DateTimeException unknown) {
            timezone.report(
                    "there is no time zone '%s'".formatted(timezone.text()),
                    "use an IANA name, such as \"Europe/Zurich\"");
        }
        Element field = entry.get("cron_expression");
        String fix = "write minute, hour, day of the month, month and day of the week, such as \"30 2 * * MON-FRI\"";
        String expression = field.requiredText(fix);
        try {
            return expression.isEmpty() ? Optional.empty() : Optional.of(new Cron(expression, zone));
        } catch (IllegalArgumentException | DateTimeException malformed) {
            field.report("'%s' cannot be used (%s)".formatted(expression, malformed.getMessage()), fix);
            return Optional.empty();
        }
    }

    private static Json payload(Element field) {
        return field.object().isEmpty() ? Json.parse("{}") : field.json();
    }

    private static Webhook.Proof proof(Element settings) {
        Element mode = settings.get("auth_mode");
        if (!List.of("", "bearer", "github").contains(mode.text())) {
            mode.reportUnknown("auth_mode", List.of("bearer", "github"));
        }
        if (!List.of("", "raw").contains(settings.get("input_mode").text())) {
            settings.get("input_mode")
                    .report("Slotrun takes a delivery's body as it is", "set \"raw\", or leave it out");
        }
        refuseSteering(settings);
        return mode.text().equals("github") ? Webhook.Proof.GITHUB : Webhook.Proof.BEARER;
    }

    private static void refuseSteering(Element object) {
        for (String name : STEERING) {
            Element field = object.get(name);
            if (field.isPresent()
                    && !(field.scalar().isEmpty()
                            && field.members().isEmpty()
                            && field.items().isEmpty())) {
                field.report(
                        "Slotrun does not have '%s', so this entry would run differently".formatted(name),
                        "remove it, and let a branch choose by the input");
            }
        }
    }
}
