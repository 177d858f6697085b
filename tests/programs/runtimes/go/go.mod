module cgoprogram

go 1.27
