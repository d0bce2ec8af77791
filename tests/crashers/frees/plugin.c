int part_answer(void);

int plugin_answer(void) { return part_answer() + 1; }
