module held_blocks

go 1.27
