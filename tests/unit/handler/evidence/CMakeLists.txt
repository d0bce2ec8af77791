epitaph_unit_test(evidence epitaph_evidence)
target_include_directories(evidence_test PRIVATE ${PROJECT_SOURCE_DIR})
