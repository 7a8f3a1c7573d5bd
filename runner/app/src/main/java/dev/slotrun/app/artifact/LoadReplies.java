package dev.slotrun.app.artifact;

import dev.slotrun.artifacts.LoadReport;
import dev.slotrun.artifacts.Validation;
import dev.slotrun.base.JsonText;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** How the command line and the route speak of loads and round trips. */
final class LoadReplies {
    private LoadReplies() {}

    static Map<String, Object> load(LoadReport report) {
        Map<String, Object> reply = Replies.ref(report.ref());
        reply.put(
                "loaded",
                report.loaded().stream()
                        .map(loaded -> JsonText.object(
                                "environment_name", loaded.environment(),
                                "url", loaded.url(),
                                "files", loaded.files(),
                                "size", loaded.size()))
                        .toList());
        reply.put("failed", report.failed().stream().map(LoadReplies::failure).toList());
        return reply;
    }

    static Map<String, Object> validation(Validation result) {
        Map<String, Object> services = new LinkedHashMap<>();
        result.issues()
                .forEach((name, issues) -> services.put(
                        name,
                        JsonText.object(
                                "compatible", result.isCompatible(name),
                                "issues",
                                        issues.stream().map(LoadReplies::issue).toList())));
        Map<String, Object> reply = JsonText.object(
                "compatible",
                result.isCompatible(),
                "services",
                services,
                "environments",
                services,
                "agent_judge_skipped",
                true);
        if (!result.failed().isEmpty()) {
            reply.put(
                    "failed", result.failed().stream().map(LoadReplies::failure).toList());
        }
        return reply;
    }

    private static Map<String, Object> failure(LoadReport.Failure failure) {
        String code = failure.code();
        return JsonText.object(
                "environment_name", failure.environment(),
                "url", failure.url(),
                "method", failure.method(),
                "code", code.matches("-?[1-9][0-9]{0,8}") ? Integer.valueOf(code) : code,
                "message", failure.message(),
                "reset", word(failure.reset()));
    }

    private static Map<String, Object> issue(Validation.Issue issue) {
        Map<String, Object> fields = JsonText.object(
                "entity", issue.entity(),
                "field", issue.field(),
                "type", word(issue.type()),
                "detail", issue.detail(),
                "phase", word(issue.phase()),
                "critical", issue.isCritical());
        if (issue.type() == Validation.Type.DROPPED_FIELD) {
            fields.put("non_empty_count", issue.nonEmptyCount());
        }
        if (issue.benignReshape()) {
            fields.put("benign_reshape", true);
        }
        return fields;
    }

    private static String word(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
