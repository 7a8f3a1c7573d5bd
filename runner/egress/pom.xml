<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.slotrun</groupId>
    <artifactId>slotrun-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>slotrun-egress</artifactId>
  <description>The network rules, for steps and sandboxes alike.</description>
</project>
